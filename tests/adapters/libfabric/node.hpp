// An endpoint of the provider with all that it needs, as an application makes one through libfabric.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <weft/fi_ext.h>

#include <list>

#include "tests/support/checks.hpp"

namespace weft::test {

using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

/// For this provider, with no other wish.
Info weft_hints();
/// Null if there is no answer.
Info find_info(const fi_info* hints, std::uint32_t version = FI_VERSION(1, 17));

/// Throws unless a call of libfabric has succeeded.
void must(ssize_t result);

inline void* context(std::uintptr_t number) { return reinterpret_cast<void*>(number); }

struct Outcome : fi_cq_err_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
};

struct NodeOptions {
  std::uint64_t caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV;
  fi_threading threading = FI_THREAD_DOMAIN;
  fi_wait_obj wait = FI_WAIT_NONE;
  std::uint64_t queue_flags = 0;
  bool with_events = false;
  /// Another thread has it, so waiting for others does not advance it.
  bool apart = false;
};

class Node {
 public:
  explicit Node(const NodeOptions& options = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Calls each node of this process once, and takes no completion.
  static void advance_all();
  template <class Condition>
  [[nodiscard]] static bool until(Condition condition) {
    for (const auto deadline = Clock::now() + patience; !condition(); advance_all()) {
      if (Clock::now() > deadline) return false;
    }
    return true;
  }
  /// Makes a call again for as long as it answers -FI_EAGAIN.
  template <class Call>
  static void retry(Call call) {
    ssize_t result = 0;
    must(until([&] { return (result = call()) != -FI_EAGAIN; }) ? result : -FI_ETIMEDOUT);
  }

  /// In hexadecimal, so that it can cross a pipe.
  std::string name() const;
  fi_addr_t meet(const std::string& name) const;
  void expose(std::span<std::byte> memory, std::uint64_t key,
              std::uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE);

  std::optional<Outcome> poll() const;
  /// Throws if none comes.
  Outcome next() const;
  /// The same, and it must be a success.
  Outcome done() const;
  /// Of the event queue: the event's number, or the error's negative.
  int next_event(std::span<std::byte> entry) const;

  void close_endpoint();

  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_eq* eq = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  fid_cntr* sent = nullptr;  ///< counts all that it starts
  fid_cntr* served = nullptr;
  fid_ep* ep = nullptr;
  const fi_weft_ops* weft = nullptr;

 private:
  static inline std::list<Node*> all;

  std::vector<fid_mr*> registrations_;
};

/// How two nodes of one process reach each other.
struct Way {
  const char* name;
  Environment environment;
};

/// `a` and `b` have each other at address 0.
class Pair : public testing::TestWithParam<Way> {
 protected:
  explicit Pair(const NodeOptions& options = {}, const Environment& more = {});

  ScopedEnvironment settings;
  Node a;
  Node b;
};

/// In a guest with an adapter, only that.
std::vector<Way> all_ways();

#define ON_EVERY_WAY(Suite)                                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(all_ways()), \
                           [](const auto& way) { return way.param.name; })

/// On both sides of every limit at which a transfer changes its form.
inline constexpr std::size_t telling_sizes[] = {0,     1,     24,    25,    4096,  4097,    8192,   8193,
                                                16296, 32768, 32769, 65576, 65577, 1 << 17, 3000017};

}  // namespace weft::test
