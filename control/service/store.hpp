// What the service remembers across a restart.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace weft::control {

/// Documents by kind and key. Its calls throw weft::Error.
class Store {
 public:
  /// The numbers are stored, so they never change.
  enum class Kind { setting = 1, account = 2, source = 3, chunk = 4, lease = 5, absentee = 6, copy = 7 };
  /// No document means that the record is erased.
  using Changes = std::map<std::pair<Kind, std::string>, std::optional<std::string>>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual std::map<std::string, std::string> load(Kind kind) = 0;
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
    changes_[{kind, key}] = std::move(document);
  }
  void erase(Store::Kind kind, const std::string& key) { changes_[{kind, key}].reset(); }

  void commit() {
    if (changes_.empty()) return;
    store_.commit(changes_);
    changes_.clear();
  }

 private:
  Store& store_;
  Store::Changes changes_;
};

}  // namespace weft::control
