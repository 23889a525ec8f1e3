/* Preloaded into Hadoop's JVMs: a socket that is bound to every address gets only the loopback
 * device. The shuffle service and MapReduce's ApplicationMaster have no setting for their address,
 * and are called at their NodeManager's. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t len) {
    int is_any = address->sa_family == AF_INET &&
                 ((const struct sockaddr_in *)address)->sin_addr.s_addr == htonl(INADDR_ANY);
    if (is_any && setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") != 0) {
        return -1;
    }
    return syscall(SYS_bind, socket, address, len);
}
