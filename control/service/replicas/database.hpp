// A service's tables in PostgreSQL, and the lock that makes one replica their only writer.
#pragma once

#include <mutex>

#include "control/service/replicas/postgres.hpp"
#include "control/service/state_directory.hpp"
#include "control/service/store.hpp"

namespace weft::control {

/// How the other replicas reach the one that leads.
struct Leader {
  std::string url;
  std::string public_key;
  std::string secret;  ///< new for each time that a replica leads

  friend bool operator==(const Leader&, const Leader&) = default;
};

/// One session. After a call has thrown, it holds no lock and every call throws. Thread-safe.
class Database final : public Store {
 public:
  enum class Tables { expected, made_if_missing };

  /// Refuses tables from a newer weft.
  Database(const std::string& address, std::chrono::nanoseconds timeout, Tables tables = Tables::expected);

  std::map<std::string, std::string> load(Kind kind) override;
  Changes dump() override;
  /// Only for the holder of the lock.
  void commit(const Changes& changes) override;

  std::optional<Secrets> secrets();
  /// Returns those that hold from now on, which are earlier ones unless these `replace` them.
  Secrets offer(const Secrets& secrets, bool replace = false);

  /// Takes the lock if it is free, and returns how long the last holder may yet believe that it leads. The
  /// server ends this session, and so frees the lock, once it has been idle, or taken nothing that it sends,
  /// for `idle_time`.
  std::optional<std::chrono::milliseconds> try_lock(std::chrono::milliseconds idle_time);
  /// What `try_lock` tells the next holder.
  void set_trust(std::chrono::milliseconds time);
  /// Throws unless the session lives.
  void ping();

  void announce(const Leader& leader);
  /// None while the lock is free, or its holder has not announced itself.
  std::optional<Leader> leader();
  /// Ends its session, if it still leads.
  void depose(const Leader& leader);

 private:
  Postgres::Rows query(const std::string& statement, const std::vector<std::string>& parameters = {});

  std::mutex mutex_;
  Postgres session_;
  bool locked_ = false;
};

}  // namespace weft::control
