// The client's side of the verbs path: one reliable connection, and all that a link needs on it.
#pragma once

#include "transports/link/link.hpp"
#include "transports/verbs/costs.hpp"
#include "transports/verbs/domains.hpp"
#include "transports/verbs/send_queue.hpp"
#include "transports/verbs/staging.hpp"

namespace weft::verbs {

class Session final : public link::Carrier, private link::Shortcut {
 public:
  /// The frames of requests and of replies, the staging bytes, and a page for single reads.
  static constexpr std::size_t buffer_bytes = 2 * link::Window::bytes + Staging::bytes + 4096;

  Session(link::Link& link, const base::VerbsConfig& config, Domains& domains, link::PinTable& pins);
  ~Session() override { Session::stop(); }

  std::string name() const override { return {}; }
  void meet(std::string_view server_name, std::uint64_t secret) override {
    const Greeting greeting{.secret = secret, .partition = connection_.port().partition};
    connection_.dial(server_name, std::as_bytes(std::span(&greeting, 1)), Connection::Reads::of_server);
  }
  bool is_connected() override { return connection_.advance(); }

  std::span<std::byte> frames() noexcept override { return buffers_.bytes(); }
  link::Offer send(link::Request& request, std::size_t size_bytes) noexcept override;
  bool ring() noexcept override;
  link::Harvest poll() noexcept override;
  bool may_sleep() noexcept override;
  int wait_fd() const noexcept override { return channel_->fd; }
  void stop() noexcept override;
  void lose_parts() noexcept override;

  // In express.cpp.
  Shortcut* shortcut_to(tether::Attachment& attachment, std::uint32_t changes) noexcept override;
  link::Express put(std::uint64_t offset, const void* bytes, std::size_t size) noexcept override;
  link::Express get(std::uint64_t offset, void* buffer, std::size_t size) noexcept override;
  void adopt(program::Task& task) noexcept override;

  // In one_sided.cpp.
  bool goes_one_sided(program::Task& task, bool alone) noexcept override;
  link::Offer cut_one_sided(program::Task& task) noexcept override;

 private:
  static constexpr std::uint64_t receive_bit = std::uint64_t{1} << 63;
  static constexpr std::uint64_t max_list_bytes = std::uint64_t{1} << 20;
  static constexpr std::size_t scratch_at = buffer_bytes - 4096;

  /// What is known of a work request until it completes.
  struct Work {
    program::Task* task = nullptr;  ///< of a read or a write
    link::Request* request = nullptr;
    bool write = false;
    std::uint32_t length = 0;
    /// Of a read that is copied out: to `buffer`, or with none to `position` in the task's.
    std::byte* staged = nullptr;
    std::byte* buffer = nullptr;
    std::uint64_t position = 0;
    std::uint64_t staging_mark = 0;
  };

  /// What is left of a get or a put: an operation's own, or a step of a list.
  struct Transfer {
    bool write;
    std::uint64_t offset;
    std::byte* buffer;
    const program::Shape& in_region;
    const program::Shape& in_buffer;
    std::uint64_t end;
  };

  /// The local side of one work request.
  struct Source {
    std::array<ibv_sge, SendQueue::max_elements> elements;
    int count = 0;
    std::uint64_t length = 0;
    unsigned flags = 0;
    std::byte* staged = nullptr;
    Loans::Loan* loan = nullptr;
  };

  /// The region that single transfers go to.
  struct Lane {
    tether::Attachment* attachment = nullptr;
    std::uint32_t changes = 0;
    std::uint32_t key = 0;
    std::uint64_t address = 0;
    std::uint64_t size_bytes = 0;
    std::uint64_t max_put_bytes = 0;
  };

  Session(link::Link& link, const base::VerbsConfig& config, const Port& port, Domains& domains,
          link::PinTable& pins);

  Work& work(std::uint64_t number) noexcept { return works_[number % works_.size()]; }
  std::byte* scratch() const noexcept { return buffers_.bytes().data() + scratch_at; }
  link::Offer make_room() noexcept;
  bool post_receive(std::uint64_t slot) noexcept;
  void retire_before(std::uint64_t number) noexcept;
  link::Harvest failure_of(const ibv_wc& completion) noexcept;

  link::Express move_alone(ibv_wr_opcode opcode, std::uint64_t offset, ibv_sge element) noexcept;
  [[gnu::cold]] link::Express leave_under_way(const ibv_wc& completion) noexcept;

  bool can_list(const program::Task& task) const noexcept;
  link::Offer cut_inline(program::Task& task) noexcept;
  ibv_send_wr& add_part(program::Task& task, bool write, std::uint64_t offset, std::uint64_t length) noexcept;
  link::Offer cut(program::Task& task, const Transfer& transfer, unsigned flags) noexcept;
  bool find_source(program::Task& task, const Transfer& transfer, Source& source) noexcept;
  void read_back() noexcept;

  link::Link& link_;
  link::Context& context_;
  const Costs costs_;
  ibv_pd* const domain_;
  const Buffers buffers_;
  Staging staging_;
  Pins pins_;
  Loans loans_;
  const CompletionChannel channel_;
  const CompletionQueue completions_;
  Connection connection_;
  SendQueue queue_;

  Lane lane_;
  std::uint64_t listed_bytes_ = 0;
  std::optional<ibv_wc> held_;  // taken from the queue, and not yet handled
  bool armed_ = false;
  const ibv_send_wr* last_write_ = nullptr;  // in the list, if other rails must see it once it completes
  std::uint64_t refused_ = UINT64_MAX;       // a work request after which none has been run
  std::array<Work, SendQueue::depth> works_;
};

}  // namespace weft::verbs
