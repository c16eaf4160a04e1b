#include "bench/harness/child.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/harness/patience.hpp"
#include "bench/heaps/protocol.hpp"

namespace weft::bench {
namespace {

constexpr std::chrono::minutes max_silence{5};

base::Fd make_file() {
  base::Fd file(memfd_create("weft-bench", MFD_CLOEXEC));
  if (!file) base::fail_system("make a file for a child's output");
  return file;
}

std::string text_of(const base::Fd& file) {
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace

Child::Child(std::string name, const Words& command, Words environment, int core)
    : name_(std::move(name)), output_(make_file()), errors_(make_file()) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) base::fail_system("make a socket");
  socket_ = base::Fd(ends[0]);
  const base::Fd input(ends[1]);
  if (const char* path = std::getenv("LD_LIBRARY_PATH")) {
    environment.push_back(fmt::format("LD_LIBRARY_PATH={}", path));
  }
  pid_ = spawn({command, core, std::move(environment), input.get(), output_.get(), errors_.get()});
}

Child::~Child() {
  if (pid_ == 0) return;
  // The child may not have made its group yet.
  kill(pid_, SIGKILL);
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::await_socket() const {
  const auto deadline = Clock::now() + max_silence;
  for (pollfd readable{socket_.get(), POLLIN, 0}; poll(&readable, 1, 200) != 1;) {
    stop_if_interrupted();
    if (Clock::now() > deadline) {
      base::fail(Errc::timed_out, "{} has not answered for {} minutes", name_, max_silence.count());
    }
  }
  stop_if_interrupted();
}

void Child::exchange(const void* question, std::size_t question_size, void* answer, std::size_t answer_size) {
  if (send(socket_.get(), question, question_size, MSG_NOSIGNAL) == static_cast<ssize_t>(question_size)) {
    await_socket();
    if (recv(socket_.get(), answer, answer_size, MSG_WAITALL) == static_cast<ssize_t>(answer_size)) return;
  }
  finish();
  base::fail(Errc::peer_lost, "{} ended without an answer", name_);
}

std::string Child::finish() {
  shutdown(socket_.get(), SHUT_WR);
  await_socket();
  int status = 0;
  if (waitpid(std::exchange(pid_, 0), &status, 0) < 0) base::fail_system("wait for " + name_);
  if (status == 0) return text_of(output_);

  const std::string errors = text_of(errors_);
  const std::string_view said = base::trimmed(errors);
  if (WIFEXITED(status) && WEXITSTATUS(status) == heaps::status_absent) {
    base::fail(Errc::not_found, "{}", said.substr(said.rfind('\n') + 1));
  }
  base::fail(Errc::system, "{} ended with {}{}{}", name_,
             WIFEXITED(status) ? fmt::format("status {}", WEXITSTATUS(status))
                               : fmt::format("the signal \"{}\"", strsignal(WTERMSIG(status))),
             said.empty() ? "" : ": ", said);
}

}  // namespace weft::bench
