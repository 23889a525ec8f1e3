/* Preloaded into Hadoop's JVMs: a bind to every address becomes a bind to 127.0.0.1.
 * The shuffle service and MapReduce's ApplicationMaster have no setting for their address. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t len) {
    struct sockaddr_in narrowed;
    if (address->sa_family == AF_INET && len == sizeof narrowed) {
        narrowed = *(const struct sockaddr_in *)address;
        if (narrowed.sin_addr.s_addr == htonl(INADDR_ANY)) {
            narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            address = (const struct sockaddr *)&narrowed;
        }
    }
    return syscall(SYS_bind, socket, address, len);
}
