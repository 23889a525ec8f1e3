import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BooleanWritable;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.record.Buffer;
import org.apache.hadoop.typedbytes.TypedBytesWritable;

/** Writes a SequenceFile of awkward values for each class, into the folder that is its argument. */
public final class WritableSamples {
  public static void main(String[] args) throws IOException {
    List<Long> whole = new ArrayList<>();
    for (int shift = 0; shift < 64; shift++) {
      whole.addAll(List.of(1L << shift, (1L << shift) - 1, -(1L << shift) - 1));
    }
    whole.addAll(List.of(-112L, -113L));
    List<Double> real =
        List.of(
            0.0, -0.0, 0.1, 1.0 / 3, 0.001, 0.00099, 100.0, 9999999.0, 1e7, -1.25e-30, 1e300,
            Double.MAX_VALUE, Double.MIN_VALUE, (double) Float.MIN_VALUE, Double.NaN,
            Double.NEGATIVE_INFINITY);
    List<String> texts = List.of("", "a\tb", "\u6c34", "x".repeat(70000));
    List<Object> typed =
        List.of(
            "text", new Buffer(new byte[] {0, -1, 10}), (byte) -3, true, -7, 1L << 40, 0.5f, 1e-9,
            new ArrayList<>(List.of(1, "two", new ArrayList<>())),
            List.of(List.of(), 2L),
            Map.of("b", 1, "a", List.of(2), "c", Map.of(10, 1, -1, 2, 9, 3)));

    Path dir = new Path(args[0]);
    write(dir, List.of(0, 1), ignored -> NullWritable.get());
    write(dir, List.of(true, false), BooleanWritable::new);
    write(dir, whole, number -> new ByteWritable(number.byteValue()));
    write(dir, whole, number -> new ShortWritable(number.shortValue()));
    write(dir, whole, number -> new IntWritable(number.intValue()));
    write(dir, whole, number -> new VIntWritable(number.intValue()));
    write(dir, whole, LongWritable::new);
    write(dir, whole, VLongWritable::new);
    write(dir, real, number -> new FloatWritable(number.floatValue()));
    write(dir, real, DoubleWritable::new);
    write(dir, texts, Text::new);
    write(dir, texts, text -> new BytesWritable(new Text(text).copyBytes()));
    write(dir, typed, WritableSamples::typed);
  }

  private static Writable typed(Object value) {
    TypedBytesWritable writable = new TypedBytesWritable();
    writable.setValue(value);
    return writable;
  }

  private static <T> void write(Path dir, List<T> values, Function<T, Writable> wrap)
      throws IOException {
    Class<?> type = wrap.apply(values.get(0)).getClass();
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("note"), new Text("readers pass over this"));
    try (Writer writer =
        SequenceFile.createWriter(
            new Configuration(),
            Writer.file(new Path(dir, type.getSimpleName())),
            Writer.keyClass(type),
            Writer.valueClass(type),
            Writer.metadata(metadata))) {
      for (T value : values) {
        writer.append(wrap.apply(value), wrap.apply(value));
      }
    }
  }
}
