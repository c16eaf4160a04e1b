// What the service remembers across a restart.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace weft::control {

/// Documents by kind and key. Its calls throw weft::Error.
class Store {
 public:
  /// The numbers are stored, so they never change.
  enum class Kind {
    setting = 1,
    account = 2,
    source = 3,
    chunk = 4,
    lease = 5,
    absentee = 6,
    copy = 7,
    tenant = 8,
    session = 9,
    subscription = 10,
    audit = 11,
    work = 12,
    foreign_pool = 13,
    reservation = 14,
    assembly = 15,
    drain = 16,
    sleeper = 17,
    partition = 18,
  };
  /// No document means that the record is erased.
  using Changes = std::map<std::pair<Kind, std::string>, std::optional<std::string>>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual std::map<std::string, std::string> load(Kind kind) = 0;
  /// Every record, as they were at one moment.
  virtual Changes dump() = 0;
  /// Applies all of them or none. When it returns they survive a loss of power.
  virtual void commit(const Changes& changes) = 0;
};

/// Makes the file if there is none, and refuses one from a newer weft.
std::unique_ptr<Store> open_sqlite_store(const std::string& file);

/// Changes that wait for the next commit. If that fails they wait for the one after.
class Journal {
 public:
  explicit Journal(Store& store) noexcept : store_(store) {}

  void put(Store::Kind kind, const std::string& key, std::string document) {
    put_lazily(kind, key, std::move(document));
    urgent_ = true;
  }
  void erase(Store::Kind kind, const std::string& key) {
    put_lazily(kind, key, std::nullopt);
    urgent_ = true;
  }
  /// A change that is not worth a commit of its own.
  void put_lazily(Store::Kind kind, const std::string& key, std::optional<std::string> document) {
    changes_[{kind, key}] = std::move(document);
  }

  void commit() {
    if (urgent_) commit_all();
  }
  /// Even if there are only lazy changes.
  void commit_all();

  /// Whether the last commit failed.
  bool failing() const noexcept { return failing_; }
  std::uint64_t commits() const noexcept { return commits_; }
  std::chrono::nanoseconds time_committing() const noexcept { return time_committing_; }

 private:
  Store& store_;
  Store::Changes changes_;
  bool urgent_ = false;
  bool failing_ = false;
  std::uint64_t commits_ = 0;
  std::chrono::nanoseconds time_committing_{};
};

inline void Journal::commit_all() {
  if (changes_.empty()) return;
  const auto start = std::chrono::steady_clock::now();
  failing_ = true;
  store_.commit(changes_);
  failing_ = false;
  time_committing_ += std::chrono::steady_clock::now() - start;
  ++commits_;
  changes_.clear();
  urgent_ = false;
}

}  // namespace weft::control
