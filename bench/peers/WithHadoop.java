import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs a workload in Hadoop. Arguments: [-DNAME=VALUE]... QUERY OUTPUT INPUT...
 *
 * <p>The mappers work on bytes and reuse their Writables, so no line is decoded.
 */
public class WithHadoop extends Configured implements Tool {
  private static final byte[] PAGE = {'p'};
  private static final byte[] VISIT = {'v'};

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new WithHadoop(), args));
  }

  @Override
  public int run(String[] args) throws Exception {
    FileSystem.getLocal(getConf()).setWriteChecksum(false);
    Job job = Job.getInstance(getConf());
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    FileInputFormat.addInputPath(job, new Path(args[2]));
    switch (args[0]) {
      case "sort" -> sort(job);
      case "wordcount" -> addUp(job, Words.class);
      case "sum" -> addUp(job, Cents.class);
      case "join" -> {
        MultipleInputs.addInputPath(job, new Path(args[2]), TextInputFormat.class, Pages.class);
        MultipleInputs.addInputPath(job, new Path(args[3]), TextInputFormat.class, Visits.class);
        job.setReducerClass(Join.class);
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
    return job.waitForCompletion(false) ? 0 : 1;
  }

  private void sort(Job job) throws Exception {
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setPartitionerClass(TotalOrderPartitioner.class);
    Path boundaries = new Path(getConf().get("hadoop.tmp.dir"), "boundaries");
    TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), boundaries);
    InputSampler.writePartitionFile(job, new InputSampler.SplitSampler<Text, Text>(10_000));
  }

  private static void addUp(Job job, Class<? extends Mapper<?, ?, ?, ?>> mapper) {
    job.setMapperClass(mapper);
    job.setCombinerClass(Total.class);
    job.setReducerClass(Total.class);
    job.setOutputValueClass(VLongWritable.class);
  }

  /** The index of the first {@code mark} from {@code start} on, or else the line's length. */
  private static int find(Text line, char mark, int start) {
    byte[] bytes = line.getBytes();
    int at = start;
    while (at < line.getLength() && bytes[at] != mark) {
      at++;
    }
    return at;
  }

  public static class Words extends Mapper<Object, Text, Text, VLongWritable> {
    private final Text word = new Text();
    private final VLongWritable one = new VLongWritable(1);

    @Override
    protected void map(Object offset, Text line, Context out)
        throws IOException, InterruptedException {
      for (int start = 0; start < line.getLength(); start += word.getLength() + 1) {
        word.set(line.getBytes(), start, find(line, ' ', start) - start);
        out.write(word, one);
      }
    }
  }

  public static class Cents extends Mapper<Object, Text, Text, VLongWritable> {
    private final Text address = new Text();
    private final VLongWritable cents = new VLongWritable();

    @Override
    protected void map(Object offset, Text line, Context out)
        throws IOException, InterruptedException {
      byte[] bytes = line.getBytes();
      address.set(bytes, 0, find(line, '\t', 0));
      int dayStart = find(line, '\t', address.getLength() + 1) + 1;
      long number = 0;
      for (int at = find(line, '\t', dayStart) + 1; bytes[at] != '\t'; at++) {
        number = 10 * number + bytes[at] - '0';
      }
      cents.set(number);
      out.write(address, cents);
    }
  }

  public static class Total extends Reducer<Text, VLongWritable, Text, VLongWritable> {
    private final VLongWritable total = new VLongWritable();

    @Override
    protected void reduce(Text key, Iterable<VLongWritable> amounts, Context out)
        throws IOException, InterruptedException {
      long sum = 0;
      for (VLongWritable amount : amounts) {
        sum += amount.get();
      }
      total.set(sum);
      out.write(key, total);
    }
  }

  /** Emits a URL with a byte that names the table, and the row's other columns. */
  private abstract static class Side extends Mapper<Object, Text, Text, Text> {
    private final Text url = new Text();
    private final Text others = new Text();

    void emit(byte[] table, Text line, int urlStart, Context out)
        throws IOException, InterruptedException {
      int urlEnd = find(line, '\t', urlStart);
      url.set(line.getBytes(), urlStart, urlEnd - urlStart);
      others.set(table);
      others.append(line.getBytes(), 0, urlStart);
      others.append(line.getBytes(), urlEnd + 1, line.getLength() - urlEnd - 1);
      out.write(url, others);
    }
  }

  public static class Pages extends Side {
    @Override
    protected void map(Object offset, Text line, Context out)
        throws IOException, InterruptedException {
      emit(PAGE, line, 0, out);
    }
  }

  public static class Visits extends Side {
    @Override
    protected void map(Object offset, Text line, Context out)
        throws IOException, InterruptedException {
      emit(VISIT, line, find(line, '\t', 0) + 1, out);
    }
  }

  /** A URL has few rows, so holding them is quicker than a secondary sort. */
  public static class Join extends Reducer<Text, Text, Text, Text> {
    private final List<byte[]> pages = new ArrayList<>();
    private final List<byte[]> visits = new ArrayList<>();
    private final Text joined = new Text();

    @Override
    protected void reduce(Text url, Iterable<Text> rows, Context out)
        throws IOException, InterruptedException {
      pages.clear();
      visits.clear();
      for (Text row : rows) {
        (row.getBytes()[0] == PAGE[0] ? pages : visits).add(row.copyBytes());
      }
      for (byte[] page : pages) {
        for (byte[] visit : visits) {
          visit[0] = '\t';
          joined.set(page, 1, page.length - 1);
          joined.append(visit, 0, visit.length);
          out.write(url, joined);
        }
      }
    }
  }
}
