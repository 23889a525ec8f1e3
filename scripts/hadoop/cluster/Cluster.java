import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Runs HDFS and YARN in one JVM until stdin ends, and prints a line once they are ready.
 *
 * <p>Arguments: the folder of these sources, and the number of NameNodes. The servers read
 * conf/ in the working directory, and add to it the addresses that they got.
 */
public final class Cluster {
  static final String[] HOSTS = {"127.0.0.11", "127.0.0.12", "127.0.0.13"};
  static final String NAME_SERVICE = "test";

  public static void main(String[] args) {
    try {
      serve(Path.of(args[0]), Integer.parseInt(args[1]));
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    // The servers' threads would keep the JVM alive.
    Runtime.getRuntime().halt(1);
  }

  static void serve(Path sources, int nameNodes) throws Exception {
    MiniDFSCluster hdfs = startHdfs(sources.resolve("topology"), nameNodes);
    Configuration conf = new YarnConfiguration();
    hdfsAddresses(hdfs).forEach(entry -> conf.set(entry.getKey(), entry.getValue()));
    Yarn yarn = new Yarn(conf);
    Control.start(hdfs, yarn, Path.of("control"));
    System.out.println("ready");
    System.in.transferTo(OutputStream.nullOutputStream());
    // This ends the containers, should nobody be left to do it.
    yarn.stop();
  }

  static MiniDFSCluster startHdfs(Path topology, int nameNodes) throws Exception {
    // Every DataNode calls from 127.0.0.1, so the NameNode cannot ask the script itself.
    Process script = new ProcessBuilder(topology.toString(), HOSTS[0], HOSTS[1], HOSTS[2]).start();
    String[] racks = script.inputReader().lines().toArray(String[]::new);
    MiniDFSCluster.Builder builder =
        new MiniDFSCluster.Builder(new HdfsConfiguration(), new File("hdfs").getAbsoluteFile())
            .numDataNodes(HOSTS.length)
            .storagesPerDatanode(1)
            .hosts(HOSTS)
            .racks(racks);
    if (nameNodes > 1) {
      builder.nnTopology(MiniDFSNNTopology.simpleHATopology(nameNodes));
    }
    MiniDFSCluster hdfs = builder.build();
    if (nameNodes > 1) {
      hdfs.transitionToActive(0);
    }
    hdfs.waitActive();
    FileSystem files = hdfs.getFileSystem(0);
    String user = System.getProperty("cluster.user");
    org.apache.hadoop.fs.Path home = new org.apache.hadoop.fs.Path("/user", user);
    files.mkdirs(home);
    files.setOwner(home, user, null);
    org.apache.hadoop.fs.Path tmp = new org.apache.hadoop.fs.Path("/tmp");
    FileSystem.mkdirs(files, tmp, new FsPermission((short) 01777));
    return hdfs;
  }

  static Configuration hdfsAddresses(MiniDFSCluster hdfs) throws IOException {
    Configuration core = new Configuration(false);
    Configuration service = new Configuration(false);
    if (hdfs.getNumNameNodes() == 1) {
      core.set("fs.defaultFS", "hdfs://127.0.0.1:" + hdfs.getNameNodePort(0));
    } else {
      core.set("fs.defaultFS", "hdfs://" + NAME_SERVICE);
      service.set("dfs.nameservices", NAME_SERVICE);
      service.set("dfs.ha.namenodes." + NAME_SERVICE, "nn0,nn1");
      service.set(
          "dfs.client.failover.proxy.provider." + NAME_SERVICE,
          ConfiguredFailoverProxyProvider.class.getName());
      for (int n = 0; n < 2; n++) {
        service.set(
            "dfs.namenode.rpc-address." + NAME_SERVICE + ".nn" + n,
            "127.0.0.1:" + hdfs.getNameNodePort(n));
      }
    }
    publish("core-site.xml", core);
    publish("hdfs-site.xml", service);
    service.forEach(entry -> core.set(entry.getKey(), entry.getValue()));
    return core;
  }

  static void publish(String name, Configuration additions) throws IOException {
    Path file = Path.of("conf", name).toAbsolutePath();
    Configuration all = new Configuration(false);
    all.addResource(file.toUri().toURL());
    for (Map.Entry<String, String> entry : additions) {
      all.set(entry.getKey(), entry.getValue());
    }
    all.size(); // Reads the file before it is emptied.
    try (OutputStream out = Files.newOutputStream(file)) {
      all.writeXml(out);
    }
  }
}
