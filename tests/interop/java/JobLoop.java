import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs one streaming job after another, so that they share the JVM's start-up time.
 *
 * <p>Each line of stdin holds a job's arguments, joined by NUL and encoded in Base64. The reply is
 * a line with its exit status. What the job prints replaces the file named by the only argument.
 *
 * <p>Arguments that start with "fs" are for FsShell. Its stdout goes to that name plus ".stdout".
 */
public final class JobLoop {
  public static void main(String[] args) throws Exception {
    PrintStream replies = System.out;
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      String[] job = new String(Base64.getDecoder().decode(line), UTF_8).split("\0", -1);
      int status;
      try (PrintStream log = new PrintStream(args[0], UTF_8)) {
        System.setOut(log);
        System.setErr(log);
        status = job[0].equals("fs") ? runShell(job, args[0] + ".stdout") : run(job);
      }
      replies.println(status);
    }
    System.exit(0); // Hadoop leaves threads running.
  }

  private static int runShell(String[] command, String stdout) throws Exception {
    try (PrintStream out = new PrintStream(stdout, UTF_8)) {
      System.setOut(out);
      String[] arguments = Arrays.copyOfRange(command, 1, command.length);
      return ToolRunner.run(new Configuration(), new FsShell(), arguments) & 0xff;
    }
  }

  private static int run(String[] job) {
    try {
      return ToolRunner.run(new StreamJob(), job);
    } catch (Exception uncaught) {
      uncaught.printStackTrace();
      return 1;
    }
  }
}
