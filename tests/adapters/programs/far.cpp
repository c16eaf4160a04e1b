// Usage: unaware_far SCENE. Uses large blocks in ways that a pager could get wrong, and prints "fine".
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

#define CHECK(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(3)))

// A word of each page that depends on the seed, and zeros between.
class Block {
 public:
  Block(std::size_t mebibytes, std::uint64_t seed)
      : size_(mebibytes << 20), words_(static_cast<std::uint64_t*>(std::calloc(size_, 1))) {
    CHECK(words_ != nullptr);
    fill(seed);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { std::free(words_); }

  void* data() const { return words_; }
  std::size_t size() const { return size_; }
  void fill(std::uint64_t seed) {
    for (std::size_t word = 0; word < size_ / 8; word += 512) words_[word] = word * 7 + seed;
  }
  bool holds(std::uint64_t seed) const {
    for (std::size_t word = 0; word < size_ / 8; word += 512) {
      if (words_[word] != word * 7 + seed || words_[word + 1] != 0) return false;
    }
    return true;
  }

 private:
  std::size_t size_;
  std::uint64_t* words_;
};

void await_line() {
  std::puts("waiting");
  std::fflush(stdout);
  for (char next = 0; read(STDIN_FILENO, &next, 1) == 1 && next != '\n';) {
  }
}

void await_child(pid_t child) {
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void threads() {
  std::vector<std::jthread> all;
  for (std::uint64_t thread = 0; thread < 4; ++thread) {
    all.emplace_back([thread] {
      for (std::uint64_t round = 1; round < 6; ++round) {
        const Block first(round, thread), second(3, thread + round);
        CHECK(first.holds(thread) && second.holds(thread + round));
      }
    });
  }
}

void system_calls() {
  const Block from(16, 1), to(16, 2);
  const int file = memfd_create("scratch", 0);
  CHECK(write(file, from.data(), from.size()) == static_cast<ssize_t>(from.size()));
  const iovec whole{to.data(), to.size()};
  CHECK(preadv(file, &whole, 1, 0) == static_cast<ssize_t>(to.size()) && to.holds(1));
  // A guard page splits the mapping.
  char* const page = static_cast<char*>(from.data()) + (1 << 20);
  CHECK(mprotect(page, 4096, PROT_READ) == 0 && from.holds(1) &&
        mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
}

// Parent, child and grandchild each go their own way.
void forks() {
  Block block(16, 1);
  const pid_t child = fork();
  if (child == 0) {
    CHECK(block.holds(1));
    block.fill(2);
    const Block own(4, 5);
    const pid_t grandchild = fork();
    if (grandchild == 0) _exit(block.holds(2) && own.holds(5) ? 0 : 1);
    block.fill(3);
    await_child(grandchild);
    _exit(block.holds(3) ? 0 : 1);
  }
  block.fill(4);
  await_child(child);
  CHECK(block.holds(4) && std::system("true") == 0);
}

void fork_and_exec() {
  const Block block(16, 1);
  const pid_t child = fork();
  if (child == 0) execlp("sh", "sh", "-c", "echo waiting; read line", nullptr);
  await_child(child);
}

void daemonise() {
  const Block block(16, 1);
  if (fork() != 0) _exit(0);
  closefrom(3);
  await_line();
  CHECK(block.holds(1));
}

void hold() {
  const Block block(16, 1);
  await_line();
  CHECK(block.holds(1));
}

void exhaust() {
  CHECK(std::malloc(std::size_t{1} << 32) == nullptr);
  CHECK(Block(8, 1).holds(1));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes{{"threads", threads},     {"system_calls", system_calls},
                                                 {"forks", forks},         {"fork_and_exec", fork_and_exec},
                                                 {"daemonise", daemonise}, {"hold", hold},
                                                 {"exhaust", exhaust}};
  const auto scene = argc == 2 ? scenes.find(argv[1]) : scenes.end();
  if (scene == scenes.end()) return 2;
  scene->second();
  std::puts("fine");
}
