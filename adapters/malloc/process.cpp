#include "adapters/malloc/process.hpp"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdarg>
#include <cstdio>

#include "adapters/malloc/glibc.hpp"
#include "allocator/host/memory.hpp"

namespace weft::allocator {

void* take_bookkeeping(std::size_t size_bytes) noexcept { return glibc::memalign(64, size_bytes); }

void give_bookkeeping(void* memory) noexcept { glibc::free(memory); }

}  // namespace weft::allocator

namespace weft::adapter {
namespace {

namespace run = allocator::run;

/// Makes the one object of a type. It has no destructor to run at exit, when other threads may still
/// allocate.
template <class T, class... Arguments>
T* make_for_good(Arguments&&... arguments) noexcept {
  alignas(T) static std::array<std::byte, sizeof(T)> storage;
  return new (storage.data()) T(std::forward<Arguments>(arguments)...);
}

class Words {
 public:
  explicit Words(std::string_view text) noexcept : rest_(text) {}

  std::string_view next() noexcept {
    const std::string_view word(rest_.data(), std::min(rest_.find(' '), rest_.size()));
    rest_.remove_prefix(std::min(word.size() + 1, rest_.size()));
    return word;
  }
  template <class Number>
  bool read(Number& number) noexcept {
    const std::string_view word = next();
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    return error == std::errc() && end == word.end();
  }
  std::string_view rest() const noexcept { return rest_; }

 private:
  std::string_view rest_;
};

/// `getenv` does not work yet.
std::string_view find_variable(char** environment, std::string_view name) noexcept {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with(name) && entry.data()[name.size()] == '=') return entry.data() + name.size() + 1;
  }
  return {};
}

allocator::Range code_of_c_library() noexcept {
  allocator::Range found;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        const auto inside = reinterpret_cast<std::uintptr_t>(&glibc::lock_streams);
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          const allocator::Range range{object->dlpi_addr + segment.p_vaddr, segment.p_memsz};
          if (segment.p_type != PT_LOAD || inside - range.start >= range.size) continue;
          *static_cast<allocator::Range*>(result) = range;
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

allocator::Source* open_source(Words& words, allocator::Failure& failure) noexcept {
  const std::string_view kind = words.next();
  if (kind == "host") {
    auto* memory = make_for_good<allocator::HostMemory>();
    return memory->adopt(words.rest(), failure) ? memory : nullptr;
  }
  uid_t user = 0;
  if ((kind != "pool" && kind != "far") || !words.read(user)) return nullptr;
  const std::string_view socket = words.next();
  if (socket.size() > BrokerLine::max_name_bytes || words.rest().size() != sizeof(run::Secret))
    return nullptr;
  process.spared_callers = code_of_c_library();
  return process.pool = make_for_good<PoolMemory>(BrokerLine(user, socket, words.rest()), kind == "far");
}

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** environment) noexcept {
  // Preloaded by hand, it is an allocator on the host's memory with no placement.
  const std::string_view text = find_variable(environment, run::variable);
  Words words(text.empty() ? "1 0 0 0 host" : text);
  std::uint32_t version = 0;
  std::uint64_t limit_bytes = 0;
  unsigned checked = 0;
  allocator::Failure failure;
  const bool read = words.read(version) && version == run::version && words.read(process.min_bytes) &&
                    words.read(limit_bytes) && words.read(checked);
  allocator::Source* source = read ? open_source(words, failure) : nullptr;
  if (source == nullptr) {
    tell("%s is not as this version's `weft run` sets it%s%s; unset it, or start the program with `weft run`",
         run::variable, failure.status() != WEFT_OK ? ": " : "", failure.sentence());
    ::_exit(126);
  }
  process.checked = checked != 0;
  process.plain_bytes = process.pool == nullptr ? allocator::max_small_bytes + 1 : 0;
  process.heap = make_for_good<allocator::Heap>(
      *source, allocator::HeapSettings{limit_bytes != 0 ? limit_bytes : UINT64_MAX, process.checked});
  register_fork_handlers();
}

}  // namespace

constinit Process process;

void tell(const char* format, ...) noexcept {
  const int saved = errno;
  std::array<char, 1024> line{"weft: "};
  constexpr std::size_t start = sizeof "weft: " - 1;
  std::va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(&line[start], line.size() - start, format, arguments);
  va_end(arguments);
  const std::size_t end = std::min(start + std::max(length, 0), line.size() - 1);
  line[end] = '\n';
  // Not `write`, at which a thread can be cancelled.
  ::syscall(SYS_write, STDERR_FILENO, line.data(), end + 1);
  errno = saved;
}

}  // namespace weft::adapter
