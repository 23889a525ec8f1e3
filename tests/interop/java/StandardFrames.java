import java.io.OutputStream;
import org.apache.commons.compress.compressors.CompressorStreamFactory;

/** Filters stdin through Commons Compress: {@code StandardFrames pack|unpack CODEC}. */
public final class StandardFrames {
  public static void main(String[] args) throws Exception {
    CompressorStreamFactory codecs = new CompressorStreamFactory(true);
    if (args[0].equals("pack")) {
      try (OutputStream packed = codecs.createCompressorOutputStream(args[1], System.out)) {
        System.in.transferTo(packed);
      }
    } else {
      codecs.createCompressorInputStream(args[1], System.in).transferTo(System.out);
      System.out.flush();
    }
  }
}
