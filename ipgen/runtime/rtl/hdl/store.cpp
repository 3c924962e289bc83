// Verilator's way to the file that the host has mapped; see store.sv.
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

char* mapping = nullptr;
long long mapped = 0;

// The file grows as the host allocates, so it is mapped again when an access falls past the end.
char* at(long long offset) {
    if (offset + 4 > mapped) {
        const int file = std::atoi(std::getenv("IPGEN_STORE"));
        struct stat status;
        fstat(file, &status);
        if (mapping) munmap(mapping, mapped);
        mapped = status.st_size;
        mapping = static_cast<char*>(mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
        if (mapping == MAP_FAILED) {
            std::perror("cannot map the host's memory");
            std::abort();
        }
    }
    return mapping + offset;
}

}  // namespace

extern "C" int ipgen_load(long long offset) {
    int word;
    std::memcpy(&word, at(offset), sizeof word);
    return word;
}

extern "C" void ipgen_save(long long offset, int word) { std::memcpy(at(offset), &word, sizeof word); }
