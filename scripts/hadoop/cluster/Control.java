import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSCluster.DataNodeProperties;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.YarnCLI;

/** Takes the orders that README.md lists on a Unix socket, one at a time. */
final class Control {
  private static final String HOST = "dfs.datanode.hostname";

  private final MiniDFSCluster hdfs;
  private final Yarn yarn;
  private final Map<String, DataNodeProperties> stopped = new HashMap<>();

  private Control(MiniDFSCluster hdfs, Yarn yarn) {
    this.hdfs = hdfs;
    this.yarn = yarn;
  }

  static void start(MiniDFSCluster hdfs, Yarn yarn, Path socket) throws IOException {
    ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    server.bind(UnixDomainSocketAddress.of(socket));
    Control control = new Control(hdfs, yarn);
    new Thread(() -> control.serve(server)).start();
  }

  private void serve(ServerSocketChannel server) {
    while (server.isOpen()) {
      try (SocketChannel caller = server.accept()) {
        String order = new String(Channels.newInputStream(caller).readAllBytes(), UTF_8);
        Channels.newOutputStream(caller).write(answer(order.split("\n")));
      } catch (IOException broken) {
        broken.printStackTrace();
      }
    }
  }

  private byte[] answer(String[] words) {
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    PrintStream out = System.out;
    PrintStream err = System.err;
    PrintStream capture = new PrintStream(printed, true);
    System.setOut(capture);
    System.setErr(capture);
    int status = 1;
    try {
      status = obey(words[0], Arrays.copyOfRange(words, 1, words.length));
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    System.setOut(out);
    System.setErr(err);
    printed.write(status);
    return printed.toByteArray();
  }

  private int obey(String order, String[] args) throws Exception {
    switch (order) {
      case "stop-datanode" -> stopped.put(args[0], hdfs.stopDataNode(indexOf(args[0])));
      case "start-datanode" -> {
        hdfs.restartDataNode(stopped.remove(args[0]), true);
        DataNode started = hdfs.getDataNodes().get(indexOf(args[0]));
        hdfs.waitDatanodeFullyStarted(started, 60_000);
        hdfs.triggerBlockReports();
      }
      case "stop-namenode" -> hdfs.shutdownNameNode(Integer.parseInt(args[0]));
      case "start-namenode" -> hdfs.restartNameNode(Integer.parseInt(args[0]), true);
      case "activate" -> hdfs.transitionToActive(Integer.parseInt(args[0]));
      case "stand-by" -> hdfs.transitionToStandby(Integer.parseInt(args[0]));
      case "stop-resourcemanager" -> yarn.stopResourceManager();
      case "start-resourcemanager" -> yarn.startResourceManager(Integer.parseInt(args[0]));
      case "preempt" -> yarn.preempt(args[0]);
      case "put-on" -> putOn(args[0], Path.of(args[1]), new org.apache.hadoop.fs.Path(args[2]));
      case "blocks" -> printBlocks(new org.apache.hadoop.fs.Path(args[0]));
      default -> {
        return runTool(order, args);
      }
    }
    return 0;
  }

  private int indexOf(String host) {
    var hosts = hdfs.getDataNodes().stream().map(node -> node.getConf().get(HOST));
    return hosts.toList().indexOf(host);
  }

  private void putOn(String host, Path from, org.apache.hadoop.fs.Path to) throws IOException {
    var files = (DistributedFileSystem) to.getFileSystem(new Configuration());
    InetSocketAddress[] node = {hdfs.getDataNodes().get(indexOf(host)).getXferAddress()};
    try (var out = files.createFile(to).favoredNodes(node).replication((short) 1).build()) {
      Files.copy(from, out);
    }
  }

  private static void printBlocks(org.apache.hadoop.fs.Path file) throws IOException {
    var files = file.getFileSystem(new Configuration());
    for (var block : files.getFileBlockLocations(file, 0, Long.MAX_VALUE)) {
      System.out.println(block.getOffset() + " " + String.join(" ", block.getHosts()));
    }
  }

  private static int runTool(String className, String[] args) throws Exception {
    Configuration conf = new Configuration();
    Tool tool = ReflectionUtils.newInstance(Class.forName(className).asSubclass(Tool.class), conf);
    if (tool instanceof YarnCLI command) {
      command.setSysOutPrintStream(System.out);
      command.setSysErrPrintStream(System.err);
    }
    return ToolRunner.run(conf, tool, args);
  }
}
