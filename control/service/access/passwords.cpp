#include "control/service/access/passwords.hpp"

#include <sodium.h>

#include "base/error.hpp"
#include "control/redfish/protocol.hpp"

namespace weft::control {
namespace {

constexpr unsigned passes = 2;
constexpr std::size_t memory_bytes = 19U << 20;
constexpr std::size_t max_running = 2;
constexpr std::size_t max_waiting = 64;

std::string hash_of(const std::string& password) {
  char text[crypto_pwhash_STRBYTES] = {};
  if (sodium_init() < 0 || crypto_pwhash_str_alg(text, password.data(), password.size(), passes, memory_bytes,
                                                 crypto_pwhash_ALG_ARGON2ID13) != 0)
    base::fail(Errc::system, "there is no memory to hash a password");
  return text;
}

}  // namespace

void Passwords::hash(const std::string& password, const Reply& reply,
                     std::function<void(const std::string&)> done) {
  if (password.size() < min_bytes || password.size() > max_bytes) {
    throw Complaint(Errc::invalid_argument,
                    fmt::format("a password has {} to {} bytes", min_bytes, max_bytes),
                    "PasswordIncorrectLength");
  }
  const auto hash = std::make_shared<std::string>();
  run([=] { *hash = hash_of(password); }, reply, [hash, done = std::move(done)] { done(*hash); });
}

void Passwords::verify(const std::string& hash, const std::string& password, const Reply& reply,
                       std::function<void(bool)> done) {
  const auto right = std::make_shared<bool>(false);
  const auto work = [=] {
    if (hash.empty()) {
      hash_of(password);
    } else {
      *right =
          sodium_init() >= 0 && crypto_pwhash_str_verify(hash.c_str(), password.data(), password.size()) == 0;
    }
  };
  run(work, reply, [right, done = std::move(done)] { done(*right); });
}

void Passwords::run(Loop::Task work, const Reply& reply, Loop::Task done) {
  if (waiting_.size() >= max_waiting) {
    Response busy = refusal(503, "ServiceTemporarilyUnavailable", Errc::service_unavailable,
                            "too many passwords are being checked; try again, and use a session", {"1"});
    busy.headers["Retry-After"] = "1";
    refuse(std::move(busy));
  }
  waiting_.emplace_back([this, work = std::move(work), reply, done = std::move(done)] {
    loop_.offload(work, [this, reply, done](const std::exception_ptr& error) {
      --running_;
      start_next();
      error ? reply(response_to(error)) : attempt(reply, done);
    });
  });
  start_next();
}

void Passwords::start_next() {
  if (waiting_.empty() || running_ == max_running) return;
  ++running_;
  waiting_.front()();
  waiting_.pop_front();
}

}  // namespace weft::control
