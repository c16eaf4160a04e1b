// MPICH's mpiexec: version 1 of PMI, which is lines of `key=value` on an inherited socket.
#include <fcntl.h>
#include <sodium.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <cstdlib>

#include "adapters/shmem/launchers/launcher.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace weft::shmem {
namespace {

// MPICH takes lines of 1024 bytes, with the names of the job and the key.
constexpr std::size_t part_bytes = 256;
constexpr std::size_t max_line_bytes = 4096;
// A value has no spaces, so it is in hexadecimal. This follows each part but the last.
constexpr char more = '+';

int number_in(const char* variable) {
  const char* const value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int number = -1;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number < 0)
    base::fail(Errc::bad_configuration, "the launcher has set {} to {}", variable, base::cited(text));
  return number;
}

std::string field_of(const std::string& line, const std::string& key) {
  const std::size_t found = (' ' + line).find(' ' + key + '=');
  if (found == std::string::npos) return {};
  const std::size_t start = found + key.size() + 1;
  return line.substr(start, line.find(' ', start) - start);
}

std::string to_hex(std::string_view text) {
  std::string digits(2 * text.size(), '\0');
  sodium_bin2hex(digits.data(), digits.size() + 1, reinterpret_cast<const unsigned char*>(text.data()),
                 text.size());
  return digits;
}

std::string from_hex(std::string_view digits) {
  std::string text(digits.size() / 2, '\0');
  if (sodium_hex2bin(reinterpret_cast<unsigned char*>(text.data()), text.size(), digits.data(), digits.size(),
                     nullptr, nullptr, nullptr) != 0) {
    base::fail(Errc::malformed, "the launcher has changed a value");
  }
  return text;
}

Launcher* leaving = nullptr;

// After every exit handler. MPICH leaves in one, and would die of SIGPIPE if the launcher had hung up.
[[gnu::destructor]] void leave_last() noexcept {
  if (leaving != nullptr) leaving->leave();
}

class Pmi final : public Launcher {
 public:
  // A copy of the descriptor, since MPI_Finalize closes the original.
  Pmi() : socket_(fcntl(number_in("PMI_FD"), F_DUPFD_CLOEXEC, 0)) {
    if (!socket_) base::fail_system("use the launcher's PMI_FD");
    rank_ = number_in("PMI_RANK");
    size_ = number_in("PMI_SIZE");
    if (rank_ >= size_)
      base::fail(Errc::bad_configuration, "PMI_RANK is {}, but PMI_SIZE is {}", rank_, size_);
    ask("init pmi_version=1 pmi_subversion=1");
    job_ = field_of(ask("get_my_kvsname"), "kvsname");
  }

  std::vector<std::string> gather(const std::string& own) override {
    for (std::size_t part = 0; part * part_bytes < own.size(); ++part) {
      std::string value = to_hex(std::string_view(own).substr(part * part_bytes, part_bytes));
      if ((part + 1) * part_bytes < own.size()) value += more;
      ask(fmt::format("put {} value={}", key(rank_, part), value));
    }
    ask("barrier_in");

    std::vector<std::string> all(size_);
    for (int pe = 0; pe < size_; ++pe) all[pe] = pe == rank_ ? own : get(pe);
    return all;
  }

  // After MPI_Finalize the launcher has hung up.
  void leave() noexcept override {
    if (!tell("cmd=finalize\n")) return;
    for (char next = 0; receive(next) && next != '\n';) {
    }
  }

  void leave_at_exit() noexcept override { leaving = this; }

  void abort(int status) noexcept override { tell(fmt::format("cmd=abort exitcode={}\n", status)); }

 private:
  std::string key(int pe, std::size_t part) const {
    return fmt::format("kvsname={} key=weft-shmem-{}-{}", job_, pe, part);
  }

  std::string get(int pe) const {
    std::string text;
    for (std::size_t part = 0;; ++part) {
      const std::string value = field_of(ask("get " + key(pe, part)), "value");
      text += from_hex(value.substr(0, value.find(more)));
      if (!value.ends_with(more)) return text;
    }
  }

  bool tell(std::string_view line) const noexcept {
    return TEMP_FAILURE_RETRY(send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL)) ==
           std::ssize(line);
  }

  bool receive(char& next) const noexcept {
    return TEMP_FAILURE_RETRY(recv(socket_.get(), &next, 1, 0)) == 1;
  }

  // Nothing comes unasked, so no read takes more than the one line.
  std::string ask(const std::string& request) const {
    const std::string verb = request.substr(0, request.find(' '));
    if (!tell("cmd=" + request + '\n')) base::fail_system("write to the launcher");
    std::string line;
    while (!line.ends_with('\n')) {
      std::array<char, max_line_bytes> bytes;
      const ssize_t count =
          TEMP_FAILURE_RETRY(recv(socket_.get(), bytes.data(), bytes.size() - line.size(), 0));
      if (count <= 0) base::fail(Errc::peer_lost, "the launcher gives no answer to PMI's `{}`", verb);
      line.append(bytes.data(), count);
    }
    line.pop_back();
    if (const std::string code = field_of(line, "rc"); !code.empty() && code != "0")
      base::fail(Errc::system, "the launcher refuses PMI's `{}`: {}", verb, base::cited(line));
    return line;
  }

  const base::Fd socket_;
  std::string job_;
};

}  // namespace

std::unique_ptr<Launcher> open_pmi() { return std::make_unique<Pmi>(); }

}  // namespace weft::shmem
