#include "control/redfish/caller.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/curl.hpp"
#include "control/redfish/json.hpp"
#include "control/redfish/quiet_thread.hpp"

namespace weft::control {
namespace {

using Failure = Answer::Failure;
using Clock = std::chrono::steady_clock;

constexpr long max_warm_connections = 4096;
constexpr int idle_wait_ms = 3'600'000;
constexpr std::size_t max_headers = 64;
constexpr std::chrono::seconds longest_try_to_connect{2};

struct Transfer {
  Curl::Owned<curl_slist, &Curl::curl_slist_free_all> headers;
  Curl::Owned<CURL, &Curl::curl_easy_cleanup> easy;
  std::function<void(Answer)> done;
  std::function<void(std::string_view)> on_data;
  std::function<bool()> wanted;
  Answer answer;
  std::size_t max_bytes = 0;
  char reason[CURL_ERROR_SIZE] = {};
};

int status_of(const Transfer& transfer) noexcept {
  long status = 0;
  Curl::get().curl_easy_getinfo(transfer.easy.get(), CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::size_t collect(char* data, std::size_t, std::size_t size, void* context) noexcept {
  auto& transfer = *static_cast<Transfer*>(context);
  if (transfer.on_data && status_of(transfer) == 200) return transfer.on_data({data, size}), size;
  if (size > transfer.max_bytes - transfer.answer.body.size()) return 0;
  transfer.answer.body.append(data, size);
  return size;
}

std::size_t read_header(char* data, std::size_t, std::size_t size, void* context) noexcept {
  Answer& answer = static_cast<Transfer*>(context)->answer;
  const std::string_view line(data, size);
  const std::size_t colon = line.find(':');
  if (colon != std::string_view::npos && answer.headers.size() < max_headers)
    answer.headers[lower_case(line.substr(0, colon))] = base::trimmed(line.substr(colon + 1));
  return size;
}

int is_unwanted(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  return static_cast<Transfer*>(context)->wanted() ? 0 : 1;
}

long milliseconds_of(std::chrono::nanoseconds time) noexcept {
  return std::clamp<long>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 1, INT_MAX);
}

/// A program that the application runs must not inherit the connection.
curl_socket_t open_socket(void*, curlsocktype, curl_sockaddr* address) noexcept {
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

void prepare(Transfer& transfer, const std::string& url, const Origin& origin, const Call& call) {
  transfer.easy.reset(Curl::get().curl_easy_init());
  if (!transfer.easy) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) {
    if (const CURLcode code = Curl::get().curl_easy_setopt(transfer.easy.get(), option, value);
        code != CURLE_OK) {
      base::fail(Errc::system, "libcurl refuses option {}: {}", static_cast<int>(option),
                 Curl::get().curl_easy_strerror(code));
    }
  };
  std::vector<std::string> headers = call.headers;
  headers.insert(headers.end(), {"Content-Type: application/json", "OData-Version: 4.0", "Expect:"});
  if (!origin.token.empty()) headers.push_back("X-Auth-Token: " + origin.token);
  for (const std::string& header : headers) {
    curl_slist* list = Curl::get().curl_slist_append(transfer.headers.get(), header.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!transfer.headers) transfer.headers.reset(list);
  }
  transfer.max_bytes = call.max_answer_bytes;
  transfer.on_data = call.on_data;
  transfer.wanted = call.wanted;

  set(CURLOPT_URL, (url + call.path).c_str());
  set(CURLOPT_PROTOCOLS_STR, "https,http");
  set(CURLOPT_PROXY, "");
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
  set(CURLOPT_HTTPHEADER, transfer.headers.get());
  if (!call.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(call.body.size()));
    set(CURLOPT_COPYPOSTFIELDS, call.body.c_str());
  }
  set(call.on_data ? CURLOPT_CONNECTTIMEOUT_MS : CURLOPT_TIMEOUT_MS, milliseconds_of(call.timeout));
  if (call.connect_timeout.count() != 0)
    set(CURLOPT_CONNECTTIMEOUT_MS, milliseconds_of(call.connect_timeout));
  if (call.wanted) {
    set(CURLOPT_XFERINFOFUNCTION, &is_unwanted);
    set(CURLOPT_XFERINFODATA, &transfer);
    set(CURLOPT_NOPROGRESS, 0L);
  }
  if (call.on_data) set(CURLOPT_TCP_KEEPALIVE, 1L);
  if (call.once || call.on_data) {
    set(CURLOPT_FRESH_CONNECT, 1L);
    set(CURLOPT_FORBID_REUSE, 1L);
  }
  if (!origin.user.empty()) {
    set(CURLOPT_USERNAME, origin.user.c_str());
    set(CURLOPT_PASSWORD, origin.password.c_str());
  }
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
  set(CURLOPT_WRITEFUNCTION, &collect);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_HEADERFUNCTION, &read_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_ERRORBUFFER, +transfer.reason);
  if (!origin.public_key.empty() || origin.trust_any) {
    // libcurl checks a pinned key whatever the other two options say.
    if (!origin.public_key.empty()) set(CURLOPT_PINNEDPUBLICKEY, ("sha256//" + origin.public_key).c_str());
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
    set(CURLOPT_CAINFO, nullptr);
    set(CURLOPT_CAPATH, nullptr);
  } else if (!origin.ca_file.empty()) {
    set(CURLOPT_CAINFO, origin.ca_file.c_str());
    set(CURLOPT_CAPATH, nullptr);
  }
}

Answer failure_of(const Transfer& transfer, CURLcode code) {
  const std::string reason = transfer.reason[0] != 0 ? transfer.reason : Curl::get().curl_easy_strerror(code);
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT: return {Failure::silent, 0, reason};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH: return {Failure::untrusted, 0, reason};
    case CURLE_WRITE_ERROR:
      return {Failure::unreachable, 0, fmt::format("its answer exceeds {} bytes", transfer.max_bytes)};
    default: return {Failure::unreachable, 0, reason};
  }
}

Answer answer_of(Transfer& transfer, CURLcode code) {
  if (code != CURLE_OK) {
    long sent_bytes = 0;
    Curl::get().curl_easy_getinfo(transfer.easy.get(), CURLINFO_REQUEST_SIZE, &sent_bytes);
    Answer failure = failure_of(transfer, code);
    failure.unsent = sent_bytes == 0;
    return failure;
  }
  Answer& answer = transfer.answer;
  answer.status = status_of(transfer);
  const std::string outcome = answer.header(outage::header);
  if (outcome.empty()) return std::move(answer);
  return {Failure::unreachable, 0, error_of(answer, "it").what(), {}, outcome == outage::unsent};
}

Answer stopped() { return {Failure::unreachable, 0, "this process is closing its connections"}; }

CURLM* open_multi() {
  CURLM* multi = Curl::get().curl_multi_init();
  if (multi == nullptr) base::fail(Errc::system, "cannot start libcurl");
  Curl::get().curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, max_warm_connections);
  return multi;
}

}  // namespace

class Caller::Engine {
 public:
  Engine() : multi_(open_multi()), thread_(start_quiet_thread([this] { run(); })) {}

  void submit(std::unique_ptr<Transfer> transfer) {
    std::unique_lock lock(mutex_);
    if (stopping_) {
      lock.unlock();
      return transfer->done(stopped());
    }
    submitted_.push_back(std::move(transfer));
    Curl::get().curl_multi_wakeup(multi_.get());
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      if (std::exchange(stopping_, true)) return;
      Curl::get().curl_multi_wakeup(multi_.get());
    }
    thread_.join();
  }

 private:
  void run() {
    while (admit()) {
      int count = 0;
      Curl::get().curl_multi_perform(multi_.get(), &count);
      while (const CURLMsg* message = Curl::get().curl_multi_info_read(multi_.get(), &count)) {
        finish(message->easy_handle, answer_of(*running_.at(message->easy_handle), message->data.result));
      }
      Curl::get().curl_multi_poll(multi_.get(), nullptr, 0, idle_wait_ms, nullptr);
    }
    while (!running_.empty()) finish(running_.begin()->first, stopped());
    // Closing a TLS connection writes to it, which only this thread can do without risking SIGPIPE.
    multi_.reset();
  }

  bool admit() {
    const std::lock_guard lock(mutex_);
    for (std::unique_ptr<Transfer>& transfer : submitted_) {
      CURL* easy = transfer->easy.get();
      Curl::get().curl_multi_add_handle(multi_.get(), easy);
      running_.emplace(easy, std::move(transfer));
    }
    submitted_.clear();
    return !stopping_;
  }

  void finish(CURL* easy, Answer answer) {
    Curl::get().curl_multi_remove_handle(multi_.get(), easy);
    running_.extract(easy).mapped()->done(std::move(answer));
  }

  Curl::Owned<CURLM, &Curl::curl_multi_cleanup> multi_;
  std::map<CURL*, std::unique_ptr<Transfer>> running_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Transfer>> submitted_;
  bool stopping_ = false;
  std::thread thread_;
};

Caller::Caller() : engine_(std::make_unique<Engine>()) {}
Caller::~Caller() { stop(); }
void Caller::stop() noexcept { engine_->stop(); }

void Caller::send(const Origin& origin, const Call& call, std::function<void(Answer)> done) {
  if (origin.replicas) return send_in_turn(origin, call, origin.replicas->urls.size(), std::move(done));
  send_to(origin.url, origin, call, std::move(done));
}

void Caller::send_to(const std::string& url, const Origin& origin, const Call& call,
                     std::function<void(Answer)> done) {
  auto transfer = std::make_unique<Transfer>();
  prepare(*transfer, url, origin, call);
  transfer->done = std::move(done);
  engine_->submit(std::move(transfer));
}

void Caller::send_in_turn(const Origin& origin, Call call, std::size_t tries,
                          std::function<void(Answer)> done) {
  const std::shared_ptr<Replicas> replicas = origin.replicas;
  const std::size_t turn = replicas->turn;
  const Clock::time_point deadline = Clock::now() + call.timeout;
  Call one = call;
  one.connect_timeout = std::min<std::chrono::nanoseconds>(call.timeout / tries, longest_try_to_connect);
  // A replica that is frozen or cut off never ends a stream or a long call, so those follow the others.
  if (!call.once && !call.wanted) one.wanted = [replicas, turn] { return replicas->turn == turn; };
  send_to(replicas->urls[turn % replicas->urls.size()], origin, one,
          [=, this, done = std::move(done)](Answer answer) mutable {
            if (answer.failure == Failure::none) return done(std::move(answer));
            std::size_t failed = turn;
            replicas->turn.compare_exchange_strong(failed, turn + 1);
            call.timeout = deadline - Clock::now();
            if (!answer.unsent || tries == 1 || call.timeout.count() <= 0) return done(std::move(answer));
            send_in_turn(origin, std::move(call), tries - 1, std::move(done));
          });
}

Answer Caller::wait(const Origin& origin, const Call& call) {
  const auto promise = std::make_shared<std::promise<Answer>>();
  std::future<Answer> future = promise->get_future();
  send(origin, call, [promise](Answer answer) { promise->set_value(std::move(answer)); });
  return future.get();
}

}  // namespace weft::control
