// The only file that includes Asio and Beast, which are slow to compile.
#include "control/redfish/loop.hpp"

#include <fmt/chrono.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>
#include <sstream>

#include "base/error.hpp"
#include "base/host.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/workers.hpp"

namespace weft::control {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;

constexpr auto idle_time = 120s;
constexpr auto linger_time = 1s;
constexpr auto accept_pause = 100ms;
constexpr std::size_t read_bytes = 4096;
constexpr char tls_handshake = 0x16;  // the first byte of one

/// A client may name the whole URL, as it would to a proxy.
std::string origin_form(const std::string& target) {
  const std::string start = lower_case(std::string_view(target).substr(0, 8));
  if (!start.starts_with("http://") && start != "https://") return target;
  const std::size_t path = std::min(target.find_first_of("/?", target.find("//") + 2), target.size());
  return (target[path] == '/' ? "" : "/") + target.substr(path);
}

/// A list may come on several lines. Of any other header the first counts.
Headers headers_of(const http::fields& fields) {
  constexpr std::array<std::string_view, 4> lists{"accept", "if-match", "if-none-match", "prefer"};
  Headers headers;
  for (const auto& field : fields) {
    const std::string value(field.value());
    const auto [entry, is_first] = headers.emplace(lower_case(std::string(field.name_string())), value);
    if (!is_first && std::ranges::count(lists, entry->first) != 0) entry->second += ", " + value;
  }
  return headers;
}

/// What a listener shares with its connections, each of which holds one reference.
struct Site {
  asio::ssl::context tls{asio::ssl::context::tls_server};
  Handler handler;
  std::chrono::nanoseconds request_time{};
  std::vector<std::string> plain;
};

/// A socket with TLS or without, as Beast wants a stream to be.
struct Channel {
  using executor_type = Socket::executor_type;

  executor_type get_executor() noexcept { return socket().get_executor(); }
  Socket& socket() noexcept { return tls.next_layer(); }

  template <class Buffers, class Done>
  void async_read_some(const Buffers& buffers, Done&& done) {
    secure ? tls.async_read_some(buffers, std::forward<Done>(done))
           : socket().async_read_some(buffers, std::forward<Done>(done));
  }
  template <class Buffers, class Done>
  void async_write_some(const Buffers& buffers, Done&& done) {
    secure ? tls.async_write_some(buffers, std::forward<Done>(done))
           : socket().async_write_some(buffers, std::forward<Done>(done));
  }

  asio::ssl::stream<Socket> tls;
  bool secure = true;
};

class Connection final : public Stream, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, std::shared_ptr<Site> site)
      : site_(std::move(site)), timer_(socket.get_executor()), stream_{{std::move(socket), site_->tls}} {}

  void start() {
    close_after(site_->request_time);
    ErrorCode ignored;
    peer_ = base::canonical_address(stream_.socket().remote_endpoint(ignored).address().to_string());
    if (std::find(site_->plain.begin(), site_->plain.end(), peer_) == site_->plain.end())
      return shake_hands();
    const auto first = buffer_.prepare(1);
    stream_.socket().async_receive(
        first, Socket::message_peek, [self = shared_from_this(), first](ErrorCode error, std::size_t) {
          if (error) return;
          self->stream_.secure = *static_cast<const char*>(first.data()) == tls_handshake;
          self->stream_.secure ? self->shake_hands() : self->read_request();
        });
  }

  void write(std::string_view bytes) override {
    unsent_ += bytes;
    if (output_.empty() && !unsent_.empty()) send_unsent();
  }
  void close() override {
    ErrorCode ignored;
    stream_.socket().close(ignored);
  }
  std::size_t backlog() const noexcept override { return output_.size() + unsent_.size(); }

 private:
  void shake_hands() {
    stream_.tls.async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](ErrorCode error) {
      if (!error) self->await_request(self->site_->request_time);
    });
  }

  void close_after(std::chrono::nanoseconds time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](ErrorCode) {
      const auto self = weak.lock();
      if (self && self->timer_.expiry() <= std::chrono::steady_clock::now()) self->close();
    });
  }

  void stay_open() { timer_.expires_at(std::chrono::steady_clock::time_point::max()); }

  void await_request(std::chrono::nanoseconds time) {
    if (buffer_.size() != 0) return read_request();
    close_after(time);
    stream_.async_read_some(buffer_.prepare(read_bytes),
                            [self = shared_from_this()](ErrorCode error, std::size_t size) {
                              self->buffer_.commit(size);
                              if (!error) self->read_request();
                            });
  }

  void read_request() {
    close_after(site_->request_time);
    parser_.emplace();
    parser_->header_limit(Loop::max_header_bytes);
    parser_->body_limit(Loop::max_body_bytes);
    read_some();
  }

  /// Step by step, because the parser of Boost 1.74 overlooks its body limit when it reads eagerly.
  void read_some() {
    http::async_read_some(stream_, buffer_, *parser_,
                          [self = shared_from_this()](ErrorCode error, std::size_t) {
                            if (error) return self->refuse(error);
                            if (self->parser_->is_done()) return self->dispatch();
                            self->read_body();
                          });
  }

  /// A client may hold its body back until it is told to go on.
  void read_body() {
    constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
    auto& message = parser_->get();
    if (!parser_->is_header_done() || message.version() != 11 ||
        !boost::beast::iequals(message[http::field::expect], "100-continue"))
      return read_some();
    message.erase(http::field::expect);
    asio::async_write(stream_, asio::buffer(go_on.data(), go_on.size()),
                      [self = shared_from_this()](ErrorCode error, std::size_t) {
                        if (!error) self->read_some();
                      });
  }

  void refuse(ErrorCode error) {
    keep_alive_ = head_only_ = false;
    if (error == http::error::body_limit) {
      respond(refusal(413, "PayloadTooLarge", Errc::limit_exceeded,
                      fmt::format("the body exceeds the limit of {} bytes", Loop::max_body_bytes)));
    } else if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      respond(refusal(431, "PayloadTooLarge", Errc::limit_exceeded,
                      fmt::format("the header exceeds the limit of {} bytes", Loop::max_header_bytes)));
    } else if (error.category() == ErrorCode(http::error::bad_method).category()) {
      respond(
          refusal(400, "GeneralError", Errc::malformed, "the request is not HTTP/1.1: " + error.message()));
    }
  }

  void dispatch() {
    stay_open();
    http::request<http::string_body> message = parser_->release();
    keep_alive_ = message.version() == 11 && message.keep_alive();
    head_only_ = message.method() == http::verb::head;
    Request request{std::string(message.method_string()),
                    origin_form(std::string(message.target())),
                    headers_of(message),
                    std::move(message.body()),
                    peer_,
                    stream_.secure};
    const Reply reply = [self = shared_from_this(), turn = turn_](const Response& response) {
      if (turn == self->turn_) self->respond(response);
    };
    attempt(reply, [&] { site_->handler(request, reply); });
  }

  void respond(const Response& response) {
    ++turn_;
    http::response_header<> header;
    header.result(static_cast<unsigned>(response.status));
    header.set(http::field::date, fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))));
    header.set("OData-Version", "4.0");
    header.set(http::field::cache_control, "no-store");
    if (!response.body.empty()) header.set(http::field::content_type, "application/json; charset=utf-8");
    for (const auto& [name, value] : response.headers) header.set(name, value);
    if (response.stream) {
      keep_alive_ = false;
    } else if (response.status != 204 && response.status != 304) {
      header.set(http::field::content_length, std::to_string(response.body.size()));
    }
    if (!keep_alive_) header.set(http::field::connection, "close");
    std::ostringstream text;
    text << header << (head_only_ ? "" : response.body);
    if (response.stream && !head_only_) {
      write(std::move(text).str());
      await_close();
      return response.stream(shared_from_this());
    }
    output_ = std::move(text).str();

    close_after(site_->request_time);
    asio::async_write(stream_, asio::buffer(output_),
                      [self = shared_from_this()](ErrorCode error, std::size_t) {
                        self->output_ = std::string();
                        if (error) return;
                        if (self->keep_alive_) return self->await_request(idle_time);
                        self->close_after(linger_time);
                        self->drain();
                      });
  }

  /// A reader that takes nothing for a request's time is dropped.
  void send_unsent() {
    output_ = std::exchange(unsent_, {});
    close_after(site_->request_time);
    asio::async_write(stream_, asio::buffer(output_),
                      [self = shared_from_this()](ErrorCode error, std::size_t) {
                        if (error) return self->close();
                        self->output_ = std::string();
                        if (!self->unsent_.empty()) return self->send_unsent();
                        self->stay_open();
                        self->on_drain();
                      });
  }

  void await_close() {
    buffer_.clear();
    stream_.async_read_some(buffer_.prepare(read_bytes),
                            [self = shared_from_this()](ErrorCode error, std::size_t) {
                              if (!error) return self->await_close();
                              self->close();
                              self->on_drain = [] {};
                              std::exchange(self->on_close, {})();
                            });
  }

  /// Closing with bytes unread would reset the connection, and the peer might never see the response.
  void drain() {
    buffer_.clear();
    stream_.socket().async_read_some(buffer_.prepare(16 * read_bytes),
                                     [self = shared_from_this()](ErrorCode error, std::size_t) {
                                       if (!error) self->drain();
                                     });
  }

  std::shared_ptr<Site> site_;
  asio::steady_timer timer_;
  Channel stream_;
  std::string peer_;
  boost::beast::flat_buffer buffer_{Loop::max_header_bytes + Loop::max_body_bytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string output_;
  std::string unsent_;  // of a stream
  std::uint64_t turn_ = 0;
  bool keep_alive_ = false;
  bool head_only_ = false;
};

struct Listener {
  Listener(asio::io_context& context, std::shared_ptr<Site> shared)
      : acceptor(context.get_executor()), pause(context), site(std::move(shared)) {}

  void accept() {
    acceptor.async_accept([this](ErrorCode error, Socket socket) {
      if (error) {
        // Out of descriptors, most likely: trying again at once would spin.
        pause.expires_after(accept_pause);
        return pause.async_wait([this](ErrorCode) { accept(); });
      }
      accept();
      if (static_cast<std::size_t>(site.use_count()) > Loop::max_connections) return;
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), site)->start();
    });
  }

  Acceptor acceptor;
  asio::steady_timer pause;
  std::shared_ptr<Site> site;
};

}  // namespace

struct Loop::Parts {
  asio::io_context context{1};
  std::chrono::nanoseconds request_time{};
  std::list<Listener> listeners;
  asio::posix::stream_descriptor stopper{context};
  std::optional<asio::thread_pool> workers;
  std::function<bool()> may_call;
  Caller caller;
};

Loop::Loop(std::chrono::nanoseconds request_time) : parts_(std::make_unique<Parts>()) {
  parts_->request_time = request_time;
}

Loop::~Loop() = default;

void Loop::run() {
  const auto busy = asio::make_work_guard(parts_->context);
  while (!parts_->context.stopped()) {
    try {
      parts_->context.run();
    } catch (const std::exception& error) {
      base::log(base::LogLevel::error, "{}", error.what());
    }
  }
  parts_->workers.reset();
}

void Loop::stop() { parts_->context.stop(); }

bool Loop::stopped() const noexcept { return parts_->context.stopped(); }

void Loop::stop_when_readable(const base::Fd& fd) {
  parts_->stopper.assign(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
  parts_->stopper.async_wait(asio::posix::descriptor_base::wait_read, [this](ErrorCode) { stop(); });
}

void Loop::post(Task task) { asio::post(parts_->context, std::move(task)); }

void Loop::after(std::chrono::nanoseconds delay, Task task) {
  const auto timer = std::make_shared<asio::steady_timer>(parts_->context, delay);
  timer->async_wait([timer, task = std::move(task)](ErrorCode) { task(); });
}

void Loop::offload(Task work, std::function<void(std::exception_ptr)> done) {
  if (!parts_->workers) parts_->workers.emplace(max_orders_in_flight);
  asio::post(*parts_->workers, [this, work = std::move(work), done = std::move(done)]() mutable {
    std::exception_ptr thrown;
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    // Moved, so that what `done` holds is destroyed on the loop's thread.
    post([thrown = std::move(thrown), done = std::move(done)] { done(thrown); });
  });
}

void Loop::call(const Origin& origin, const Call& call, std::function<void(const Answer&)> done) {
  if (parts_->may_call && !parts_->may_call()) return stop();
  asio::io_context& context = parts_->context;
  parts_->caller.send(origin, call, [&context, done = std::move(done)](Answer answer) mutable {
    asio::post(context, Task([answer = std::move(answer), done = std::move(done)] { done(answer); }));
  });
}

void Loop::guard_calls(std::function<bool()> allowed) { parts_->may_call = std::move(allowed); }

void Loop::listen(const Port& port, const Identity& identity, const Handler& handler,
                  const std::vector<std::string>& plain) try {
  const auto site = std::make_shared<Site>();
  site->plain = plain;
  site->handler = handler;
  site->request_time = parts_->request_time;
  SSL_CTX_set_min_proto_version(site->tls.native_handle(), TLS1_2_VERSION);
  site->tls.use_certificate_chain(asio::buffer(identity.certificate));
  site->tls.use_private_key(asio::buffer(identity.key), asio::ssl::context::pem);
  Listener listener(parts_->context, site);
  listener.acceptor.assign(port.ipv6 ? tcp::v6() : tcp::v4(), ::fcntl(port.socket.get(), F_DUPFD_CLOEXEC, 0));
  parts_->listeners.emplace_back(std::move(listener)).accept();
} catch (const boost::system::system_error& error) {
  base::fail(Errc::system, "cannot serve port {}: {}", port.number, error.code().message());
}

Port::Port(const std::string& host, std::uint16_t wanted) try {
  asio::io_context context{1};
  const tcp::endpoint endpoint = *tcp::resolver(context).resolve(host, std::to_string(wanted), {}).begin();
  Acceptor acceptor(context.get_executor(), endpoint);
  number = acceptor.local_endpoint().port();
  ipv6 = endpoint.address().is_v6();
  socket = base::Fd(acceptor.release());
  ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC);
} catch (const boost::system::system_error& error) {
  base::fail(Errc::system, "cannot listen on port {} of {}: {}; name a free port and an address of this host",
             wanted, host, error.code().message());
}

}  // namespace weft::control
