// Clocks a SimulatedSoC, and prints its console. It exits with the status that the SoC writes to its `exit` register.
//
//   Vsim cycles N   gives up after N cycles
//   Vsim serve      prints a TCP port of 127.0.0.1 that carries the bridge's bytes, and runs until its input closes
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>

#include "Vsim.h"

namespace {

constexpr int TIMED_OUT = 124;        // as timeout(1) has it
constexpr int CYCLES_PER_POLL = 256;  // a system call takes as long as many cycles

// The far end of the bridge's UART. The SoC stands still while no client is connected.
class Link {
public:
    std::deque<uint8_t> received;
    std::string unsent;

    int listen() {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socklen_t size = sizeof address;
        auto *generic = reinterpret_cast<sockaddr *>(&address);
        listener = socket(AF_INET, SOCK_STREAM, 0);
        if (listener < 0 || bind(listener, generic, size) || ::listen(listener, 1) ||
            getsockname(listener, generic, &size)) {
            perror("cannot listen on 127.0.0.1");
            exit(1);
        }
        return ntohs(address.sin_port);
    }

    // Moves bytes both ways. Returns false once the standard input has closed.
    bool exchange() {
        bool waits = client < 0 && received.empty();
        pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {client < 0 ? listener : client, POLLIN, 0}};
        poll(events, 2, waits ? -1 : 0);
        uint8_t bytes[4096];
        if (events[0].revents && read(STDIN_FILENO, bytes, sizeof bytes) <= 0) return false;
        if (client < 0) {
            unsent.clear();
            if (events[1].revents) accept_client();
            return true;
        }
        if (!unsent.empty()) {
            ssize_t sent = send(client, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
            if (sent > 0) unsent.erase(0, sent);
        }
        if (events[1].revents) {
            ssize_t count = recv(client, bytes, sizeof bytes, 0);
            if (count > 0) {
                received.insert(received.end(), bytes, bytes + count);
            } else {
                close(client);
                client = -1;
            }
        }
        return true;
    }

private:
    int listener = -1, client = -1;

    void accept_client() {
        int on = 1;
        client = accept(listener, nullptr, nullptr);
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
};

void tick(Vsim &soc, Link &link) {
    soc.bridge_sink_valid = !link.received.empty();
    soc.bridge_sink_data = link.received.empty() ? 0 : link.received.front();
    soc.clock = 0;
    soc.eval();
    if (soc.serial_source_valid) putchar(soc.serial_source_data);
    if (soc.bridge_source_valid) link.unsent += char(soc.bridge_source_data);
    if (soc.bridge_sink_valid && soc.bridge_sink_ready) link.received.pop_front();
    soc.clock = 1;
    soc.eval();
}

}  // namespace

int main(int count, char **arguments) {
    bool serves = count == 2 && arguments[1] == std::string("serve");
    if (!serves && !(count == 3 && arguments[1] == std::string("cycles"))) {
        fprintf(stderr, "usage: %s cycles N | serve\n", arguments[0]);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    Vsim soc;
    Link link;
    soc.serial_source_ready = soc.bridge_source_ready = 1;
    for (int cycle = 0; cycle < 4; cycle++) tick(soc, link);  // the reset, in which the bridge would lose a byte
    if (serves) printf("%d\n", link.listen());

    unsigned long long limit = serves ? ~0ull : strtoull(arguments[2], nullptr, 10);
    for (unsigned long long cycle = 0; cycle < limit; cycle++) {
        if (serves && cycle % CYCLES_PER_POLL == 0 && !link.exchange()) return 0;
        tick(soc, link);
        if (soc.exited) return soc.status;
    }
    printf("The simulation did not end within %llu cycles.\n", limit);
    return TIMED_OUT;
}
