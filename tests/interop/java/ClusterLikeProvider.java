import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.LocalJobRunner;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/**
 * Supplies Hadoop's local runner with the job's settings untouched. The stock provider resets
 * mapreduce.job.maps to 1, so that small inputs would never be split as they are on a cluster.
 */
public final class ClusterLikeProvider extends ClientProtocolProvider {
  @Override
  public ClientProtocol create(Configuration settings) throws IOException {
    return new LocalJobRunner(settings);
  }

  @Override
  public ClientProtocol create(InetSocketAddress ignored, Configuration settings)
      throws IOException {
    return create(settings);
  }

  @Override
  public void close(ClientProtocol runner) {}
}
