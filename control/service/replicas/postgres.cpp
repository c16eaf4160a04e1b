#include "control/service/replicas/postgres.hpp"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <climits>
#include <weft/types.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::control {
namespace {

using Result = detail::Handle<PGresult, PQclear>;
using Options = detail::Handle<PQconninfoOption, PQconninfoFree>;

constexpr int oldest_server = 140000;
constexpr int binary_results = 1;

/// libpq's messages end in a newline, and some go on with a hint.
std::string first_line(std::string_view message) {
  return base::printable(base::trimmed(message.substr(0, message.find('\n'))));
}

Options parse(const std::string& address) {
  Options options(PQconninfoParse(std::string(base::trimmed(address)).c_str(), nullptr));
  // libpq's reason would quote the address, and so perhaps a password.
  if (!options) {
    base::fail(
        Errc::bad_configuration,
        "the database's address is malformed; write postgresql://USER@HOST/NAME, or host=HOST dbname=NAME");
  }
  return options;
}

Postgres::Rows rows_of(const PGresult* result) {
  Postgres::Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column)
      rows[row].emplace_back(PQgetvalue(result, row, column), PQgetlength(result, row, column));
  }
  return rows;
}

}  // namespace

void Postgres::Closer::operator()(pg_conn* connection) const noexcept { PQfinish(connection); }

bool Postgres::has_password(const std::string& address) {
  const Options options = parse(address);
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (std::string_view(option->keyword).ends_with("password") && option->val != nullptr) return true;
  }
  return false;
}

Postgres::Postgres(const std::string& address, std::chrono::nanoseconds timeout) : timeout_(timeout) {
  parse(address);
  const std::string given(base::trimmed(address));
  const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout).count());
  // What the address says counts over what stands before it.
  const std::array keywords{"connect_timeout", "target_session_attrs", "fallback_application_name", "dbname",
                            static_cast<const char*>(nullptr)};
  const std::array values{seconds.c_str(), "read-write", "weftd", given.c_str(),
                          static_cast<const char*>(nullptr)};
  connection_.reset(PQconnectdbParams(keywords.data(), values.data(), 1));
  if (PQstatus(connection_.get()) != CONNECTION_OK || PQsetnonblocking(connection_.get(), 1) != 0)
    fail(first_line(PQerrorMessage(connection_.get())));
  if (PQserverVersion(connection_.get()) < oldest_server)
    base::fail(Errc::unsupported, "the database is older than PostgreSQL {}; upgrade it",
               oldest_server / 10000);
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char*) {}, nullptr);
}

Postgres::Rows Postgres::query(const char* statement, const std::vector<std::string>& parameters) {
  if (!connection_) fail("the session has ended");
  PGconn* const connection = connection_.get();
  const auto check = [&](bool good) {
    if (!good) fail(first_line(PQerrorMessage(connection)));
  };
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  check(PQsendQueryParams(connection, statement, static_cast<int>(values.size()), nullptr, values.data(),
                          nullptr, nullptr, binary_results) == 1);
  for (int unsent = 0; (unsent = PQflush(connection)) != 0;) {
    check(unsent == 1);
    await(POLLIN | POLLOUT);
    check(PQconsumeInput(connection) == 1);
  }
  // The commit follows the statement's own result, and may yet fail.
  for (Rows rows;;) {
    while (PQisBusy(connection) == 1) {
      await(POLLIN);
      check(PQconsumeInput(connection) == 1);
    }
    const Result result(PQgetResult(connection));
    if (!result) return rows;
    const ExecStatusType status = PQresultStatus(result.get());
    check(status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK);
    rows = rows_of(result.get());
  }
}

void Postgres::await(short events) {
  pollfd socket{.fd = PQsocket(connection_.get()), .events = events, .revents = 0};
  const auto most_ms =
      std::min<long>(std::chrono::ceil<std::chrono::milliseconds>(timeout_).count(), INT_MAX);
  int ready = 0;
  while ((ready = ::poll(&socket, 1, static_cast<int>(most_ms))) < 0 && errno == EINTR) continue;
  if (ready != 1) fail("it has not answered for " + base::format_duration(timeout_));
}

void Postgres::fail(const std::string& reason) {
  connection_.reset();
  base::fail(Errc::system, "cannot use the service's database: {}; check PostgreSQL and the way to it",
             reason);
}

}  // namespace weft::control
