import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.PreemptableResourceScheduler;

/** YARN's own servers, which talk to each other by RPC as they do on separate machines. */
final class Yarn {
  static final String[] HOSTS = {"127.0.0.11", "127.0.0.13"};

  private final Configuration common;
  private final NodeManager[] nodeManagers = new NodeManager[HOSTS.length];
  private ResourceManager resourceManager;

  Yarn(Configuration common) throws Exception {
    this.common = common;
    startResourceManager(0);
    for (int n = 0; n < HOSTS.length; n++) {
      nodeManagers[n] = startNodeManager(HOSTS[n]);
    }
  }

  void startResourceManager(int index) throws Exception {
    Configuration conf = new YarnConfiguration(common);
    conf.set(YarnConfiguration.RM_HA_ID, "rm" + index);
    resourceManager = new ResourceManager();
    resourceManager.init(conf);
    resourceManager.start();
    if (resourceManager.getRMContext().isHAEnabled()) {
      var byHand = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);
      resourceManager.getRMContext().getRMAdminService().transitionToActive(byHand);
    }
  }

  void stopResourceManager() {
    resourceManager.stop();
  }

  /** Takes a container away, as the scheduler does for a queue that is short of its share. */
  void preempt(String container) {
    var scheduler = resourceManager.getResourceScheduler();
    var taken = scheduler.getRMContainer(ContainerId.fromString(container));
    ((PreemptableResourceScheduler) scheduler).markContainerForKillable(taken);
  }

  void stop() {
    for (NodeManager nodeManager : nodeManagers) {
      nodeManager.stop();
    }
  }

  private NodeManager startNodeManager(String host) {
    // The DataNode of this name has had it lead to localhost.
    NetUtils.addStaticResolution(host, host);
    Configuration conf = new YarnConfiguration(common);
    conf.set("yarn.nodemanager.hostname", host);
    for (String service : new String[] {"", "localizer."}) {
      conf.set("yarn.nodemanager." + service + "address", host + ":0");
    }
    conf.set(YarnConfiguration.NM_LOCAL_DIRS, new File("nodes/" + host).getAbsolutePath());
    conf.set(YarnConfiguration.NM_LOG_DIRS, new File("logs/" + host).getAbsolutePath());
    NodeManager nodeManager = new NodeManager();
    nodeManager.init(conf);
    // The web servers of one JVM share their routes, and the ResourceManager's are wanted.
    nodeManager.disableWebServer();
    nodeManager.start();
    return nodeManager;
  }
}
