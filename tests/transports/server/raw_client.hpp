// A client that goes around every check of the library's own, straight to a memory server.
#pragma once

#include <rdma/fi_rma.h>

#include "tests/support/wait.hpp"
#include "tests/transports/program/request.hpp"
#include "transports/fabric/endpoint.hpp"
#include "transports/fabric/survey.hpp"
#include "transports/tether/monitor.hpp"

namespace weft::test {

class RawClient {
 public:
  /// The full name, such as "tcp;ofi_rxm".
  std::string provider = fabric::survey({.provider = "tcp"}).at(0).provider;

  RawClient(const base::Descriptor& descriptor, base::Rail::Kind kind) : descriptor_(descriptor) {
    const base::Copy& copy = descriptor.extents.at(0).copies.at(0);
    for (const base::Rail& rail : copy.rails) {
      if (rail.kind == kind) tether_ = monitor_.tether(copy.server, rail);
    }
  }

  tether::Parcel call(tether::Message request) {
    request.provider.set(provider);
    const std::shared_ptr<tether::Call> call = tether_->call(request);
    if (!eventually([&] { return call->done.load(); }))
      throw std::runtime_error("the server does not answer");
    return std::move(call->reply);
  }

  /// Asks to write, whatever its rights. It never answers a revocation.
  tether::Message attach_request(std::uint8_t flags = 0) const {
    return {.kind = tether::Kind::attach,
            .flags = static_cast<std::uint8_t>(flags | tether::Message::writable),
            .handle = RawRequest::region,
            .epoch = descriptor_.epoch,
            .token = descriptor_.token};
  }

  /// Attaches, and opens a session.
  void connect(std::uint64_t link = base::random_u64()) {
    attached_ = call(attach_request()).message;
    endpoint_.emplace(provider, "127.0.0.1", false, fabric::Waiting::by_polling);
    tether::Message request{.kind = tether::Kind::open_session, .link = link};
    request.text.set(endpoint_->name());
    const tether::Message reply = call(request).message;
    server_ = endpoint_->insert(reply.text.get());
    session_ = reply.session;
  }

  /// The status of the request's first record, or -1 if the connection breaks.
  int ask(const RawRequest& request) {
    const std::vector<std::byte> bytes = request.bytes(session_);
    endpoint_->receive(reply_, nullptr, receiving_);
    bool completes = false;
    post([&] { return endpoint_->send(bytes, nullptr, server_, sending_, completes); });
    return await(receiving_) ? first_answer(reply_).status : -1;
  }

  /// Sends it under another secret, and expects nothing back.
  void forge(const RawRequest& request, std::uint64_t session) {
    const std::vector<std::byte> bytes = request.bytes(session);
    post([&] { return fi_inject(endpoint_->raw(), bytes.data(), bytes.size(), server_); });
  }
  std::string name() const { return endpoint_->name(); }
  std::uint64_t session() const noexcept { return session_; }

  /// The bytes must stay until `finish_write`.
  void start_write(std::uint64_t offset, std::span<std::byte> bytes, std::uint64_t key_error = 0) {
    const iovec local{bytes.data(), bytes.size()};
    const fi_rma_iov remote{attached_.address + offset, bytes.size(), attached_.key ^ key_error};
    const fi_msg_rma message{.msg_iov = &local,
                             .iov_count = 1,
                             .addr = server_,
                             .rma_iov = &remote,
                             .rma_iov_count = 1,
                             .context = &writing_};
    post([&] { return fi_writemsg(endpoint_->raw(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE); });
  }
  /// Whether it succeeded.
  bool finish_write() { return await(writing_); }

 private:
  template <class Post>
  void post(Post attempt) {
    if (!eventually([&] { return endpoint_->poll(completions_), attempt() == 0; })) {
      throw std::runtime_error("the provider takes nothing");
    }
  }

  bool await(const fabric::Context& context) {
    std::optional<bool> succeeded;
    const auto look = [&] {
      for (const fabric::Completion& completion :
           std::span(completions_).first(endpoint_->poll(completions_))) {
        if (completion.failed || completion.context == &context) succeeded = !completion.failed;
      }
      return succeeded.has_value();
    };
    if (!eventually(look)) throw std::runtime_error("no completion comes");
    return *succeeded;
  }

  base::Descriptor descriptor_;
  tether::Monitor monitor_;
  std::shared_ptr<tether::Tether> tether_;
  tether::Message attached_;
  std::vector<std::byte> reply_ = std::vector<std::byte>(wire::frame_bytes);
  fabric::Context receiving_, sending_, writing_;
  std::array<fabric::Completion, fabric::Endpoint::max_completions> completions_{};
  std::optional<fabric::Endpoint> endpoint_;
  fi_addr_t server_ = FI_ADDR_NOTAVAIL;
  std::uint64_t session_ = 0;
};

}  // namespace weft::test
