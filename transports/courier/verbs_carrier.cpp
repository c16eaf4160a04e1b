// A courier's frames on native verbs: a reliable connection for each route, into one shared receive queue.
#include <unordered_map>

#include "base/log.hpp"
#include "transports/clock.hpp"
#include "transports/courier/carrier.hpp"
#include "transports/verbs/buffers.hpp"
#include "transports/verbs/listener.hpp"

namespace weft::courier {
namespace {

using namespace std::chrono_literals;
using verbs::Library;

constexpr std::size_t verbs_frame_bytes = 16 << 10;
// Below this, registering at both ends costs more than copying.
constexpr std::size_t min_loan_bytes = 128 << 10;
constexpr std::size_t max_fetches = 64;
// A queue pair that is destroyed at once may keep the completions of its work.
constexpr auto flushing_time = 1s;

class VerbsCarrier final : public Carrier {
 public:
  explicit VerbsCarrier(const std::string& address)
      : Carrier(Way::verbs, verbs_frame_bytes),
        port_(verbs::find_port(address)),
        device_(verbs::open_device(port_.adapter)),
        domain_(verbs::open_domain(device_.get())),
        registration_(verbs::register_memory(domain_.get(), memory(), IBV_ACCESS_LOCAL_WRITE)),
        channel_(verbs::open_completion_channel(device_.get())),
        completions_(verbs::open_completion_queue(channel_, 2 * frames_each_way + max_fetches, this)),
        events_(verbs::open_event_channel()),
        listener_(verbs::listen_on(port_, events_)) {
    ibv_srq_init_attr shape{.attr = {.max_wr = frames_each_way, .max_sge = 1}};
    receive_queue_.reset(Library::get().ibv_create_srq(domain_.get(), &shape));
    if (!receive_queue_) verbs::fail_to("make a shared receive queue");
    for (std::size_t index = frames_each_way; index < 2 * frames_each_way; ++index) post_receive(index);
  }

  ~VerbsCarrier() override {
    retired_.clear();
    unregister_fetches();
  }

  std::string name() const override { return verbs::address_of(listener_); }

  std::unique_ptr<Route> open(std::string_view peer_name, std::uint64_t session) override {
    return std::make_unique<VerbsRoute>(*this, peer_name, session);
  }

  void admit(std::uint64_t session) override { guests_[session] = std::make_shared<Guest>(); }

  void dismiss(std::uint64_t session) override {
    if (const auto entry = guests_.extract(session)) retire(entry.mapped()->pair.get(), entry.mapped());
  }

  std::shared_ptr<void> lend(std::span<std::byte> bytes, Offer& offer) override {
    if (bytes.size() < min_loan_bytes) return nullptr;
    verbs::Registration loan = verbs::try_register(domain_.get(), bytes, IBV_ACCESS_REMOTE_READ);
    if (!loan) return nullptr;
    offer.address = reinterpret_cast<std::uintptr_t>(bytes.data());
    offer.key = loan->rkey;
    return loan;
  }

  // A work request's id is a frame's index, or the address of a Fetch.
  bool poll(Listener& listener) override {
    std::array<ibv_wc, 32> room;
    const int count = std::max(ibv_poll_cq(completions_.get(), room.size(), room.data()), 0);
    for (const ibv_wc& completion : std::span(room).first(count)) {
      const bool succeeded = completion.status == IBV_WC_SUCCESS;
      if (const std::size_t index = completion.wr_id; index < frames_each_way) {
        on_sent(index, succeeded);
      } else if (index < 2 * frames_each_way) {
        if (succeeded) listener.on_frame(frame(index).first(completion.byte_len));
        post_receive(index);
      } else {
        --fetches_in_flight_;
        on_fetched(*reinterpret_cast<Fetch*>(index), succeeded, listener);
      }
    }
    return count != 0;
  }

  void tend() override {
    while (std::optional<verbs::Caller> caller = verbs::next_caller(events_)) greet(*caller);
    while (verbs::next_woken(channel_) != nullptr) armed_ = false;
    while (!retired_.empty() && Clock::now() - retired_.front().first > flushing_time) retired_.pop_front();
  }

  std::vector<int> wait_fds() const override { return {events_->fd, channel_->fd}; }

  // What completed before the queue was armed wakes nobody, so the caller has to poll once more.
  bool may_sleep() override {
    if (std::exchange(armed_, true)) return true;
    ibv_req_notify_cq(completions_.get(), 0);
    return false;
  }

 private:
  /// This end of a peer's route.
  struct Guest {
    verbs::Id id;
    verbs::QueuePair pair;
  };

  class VerbsRoute final : public Route {
   public:
    VerbsRoute(VerbsCarrier& carrier, std::string_view peer_name, std::uint64_t session)
        : Route(carrier),
          own_(carrier),
          connection_(
              std::make_shared<verbs::Connection>(own_.port_, own_.shape(max_frames + max_fetches), false)) {
      const verbs::Greeting greeting{.secret = session};
      connection_->dial(peer_name, std::as_bytes(std::span(&greeting, 1)),
                        verbs::Connection::Reads::of_server);
    }
    ~VerbsRoute() override { own_.retire(connection_->pair().raw, connection_); }

    bool is_connected() override { return connection_->advance(); }

   private:
    Attempt post(std::size_t index, std::size_t size_bytes) noexcept override {
      const unsigned flags = size_bytes <= connection_->pair().inline_bytes ? IBV_SEND_INLINE : 0;
      return post({.wr_id = index, .opcode = IBV_WR_SEND, .send_flags = flags},
                  verbs::element_of(own_.frame(index).first(size_bytes), own_.registration_->lkey));
    }

    Attempt post(Fetch& fetch, std::span<std::byte> into, const Offer& offer) override {
      if (own_.fetches_in_flight_ == max_fetches) return Attempt::later;
      verbs::Registration made = verbs::try_register(own_.domain_.get(), into, IBV_ACCESS_LOCAL_WRITE);
      if (!made) return Attempt::failed;
      const Attempt attempt = post({.wr_id = reinterpret_cast<std::uintptr_t>(&fetch),
                                    .opcode = IBV_WR_RDMA_READ,
                                    .wr = {.rdma = {offer.address, static_cast<std::uint32_t>(offer.key)}}},
                                   verbs::element_of(into, made->lkey));
      own_.fetches_in_flight_ += attempt == Attempt::taken ? 1 : 0;
      fetch.registration = std::move(made);
      return attempt;
    }

    Attempt post(ibv_send_wr request, ibv_sge element) noexcept {
      request.sg_list = &element;
      request.num_sge = 1;
      request.send_flags |= IBV_SEND_SIGNALED;
      ibv_send_wr* refused = nullptr;
      return ibv_post_send(connection_->pair().raw, &request, &refused) == 0 ? Attempt::taken
                                                                             : Attempt::failed;
    }

    VerbsCarrier& own_;
    const std::shared_ptr<verbs::Connection> connection_;
  };

  ibv_qp_init_attr_ex shape(std::uint32_t depth) const noexcept {
    return {.send_cq = completions_.get(),
            .recv_cq = completions_.get(),
            .srq = receive_queue_.get(),
            .cap = {.max_send_wr = depth, .max_send_sge = 1},
            .pd = domain_.get()};
  }

  void post_receive(std::size_t index) noexcept {
    verbs::post_receive(receive_queue_.get(), index, verbs::element_of(frame(index), registration_->lkey));
  }

  void greet(verbs::Caller& caller) {
    const auto found = guests_.find(caller.secret);
    if (found == guests_.end() || found->second->id) return caller.reject();
    try {
      verbs::accept(caller, shape(1), found->second->pair);
      found->second->id = std::move(caller.id);
    } catch (const Error& error) {
      base::log(base::LogLevel::warning, "a peer's RDMA connection is turned away: {}", error.what());
      caller.reject();
    }
  }

  void retire(ibv_qp* pair, std::shared_ptr<void> owner) {
    verbs::break_off(pair);
    retired_.emplace_back(Clock::now(), std::move(owner));
  }

  const verbs::Port port_;
  const verbs::Device device_;
  const verbs::Domain domain_;
  const verbs::Registration registration_;
  const verbs::CompletionChannel channel_;
  const verbs::CompletionQueue completions_;
  verbs::ReceiveQueue receive_queue_;
  const verbs::EventChannel events_;
  const verbs::Id listener_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Guest>> guests_;
  std::list<std::pair<Clock::time_point, std::shared_ptr<void>>> retired_;
  std::size_t fetches_in_flight_ = 0;
  bool armed_ = false;
};

}  // namespace

std::unique_ptr<Carrier> open_verbs_carrier(const std::string& address) {
  return std::make_unique<VerbsCarrier>(address);
}

}  // namespace weft::courier
