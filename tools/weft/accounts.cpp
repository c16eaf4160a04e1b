// weft login, weft logout, weft accounts
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr std::size_t max_uri_bytes = 4096;

std::string read_line() {
  std::string line;
  std::getline(std::cin, line);
  if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

void require_terminal(const char* cure) {
  if (::isatty(STDIN_FILENO) == 0)
    base::fail(Errc::invalid_argument, "there is no terminal to ask on; use {}", cure);
}

std::string ask_unseen(const std::string& prompt) {
  const char* const typed = ::getpass(prompt.c_str());
  if (typed == nullptr) base::fail_system("read the password");
  return typed;
}

void write_privately(const std::string& file, const std::string& text) {
  const mode_t before = ::umask(0077);
  std::filesystem::create_directories(std::filesystem::path(file).parent_path());
  OutputFile output(file);
  ::umask(before);
  output.write(std::as_bytes(std::span(text)));
  output.commit();
}

}  // namespace

std::string read_password(const Login& login, bool is_new) {
  if (login.from_stdin) return read_line();
  require_terminal("--password-stdin");
  std::string password = ask_unseen(
      fmt::format("{} for {}: ", is_new ? "New password" : "Password", base::printable(login.user)));
  if (is_new && ask_unseen("Once more: ") != password)
    base::fail(Errc::invalid_argument, "the two passwords differ; nothing has changed");
  return password;
}

void log_in(const Context& context, Login login) {
  const base::Config config = context.service_config();
  Redfish service(control::anonymous_origin(config), config.timeout);
  if (login.user.empty()) {
    require_terminal("--user");
    std::cerr << "User: ";
    login.user = base::trimmed(read_line());
  }
  const Json body = {{"UserName", login.user}, {"Password", read_password(login, false)}};
  // After a wrong password, the service may hold even the right one back for a while.
  const control::Answer session = service.exchange(
      {"POST", uri::sessions, control::to_text(body), config.timeout + std::chrono::seconds(10)});
  const std::string file = control::login_file(service.origin());
  write_privately(file + ".session", session.header("location"));
  write_privately(file, session.header("x-auth-token"));
  tell(fmt::format("logged in to {} as {}{}", service.origin().url, base::printable(login.user),
                   config.token.empty() ? "" : ", but WEFT_TOKEN comes first while it is set"));
}

void log_out(const Context& context) {
  base::Config config = context.service_config();
  config.token.clear();
  const std::string file = control::login_file(control::anonymous_origin(config));
  if (!std::filesystem::exists(file)) return tell("there is no login to this service");
  try {
    Redfish(control::service_origin(config), config.timeout)
        .send("DELETE", base::read_text_file(file + ".session", max_uri_bytes));
  } catch (const Error& error) {
    if (error.code() != Errc::denied) tell(fmt::format("the session is left to expire: {}", error.what()));
  }
  std::filesystem::remove(file);
  std::filesystem::remove(file + ".session");
}

void list_accounts(const Context& context) {
  Table table{"accounts", {{"NAME", "name"}, {"TENANT", "tenant"}, {"ROLE", "role"}, {"ENABLED", "enabled"}}};
  for (const Json& member : Redfish(context).members(uri::accounts)) {
    const Fields account(member);
    table.rows.push_back({text_cell(account.text("UserName")), text_cell(account.oem().text("Tenant")),
                          text_cell(account.text("RoleId")), flag_cell(account.flag("Enabled"))});
  }
  print_table(table, context.json);
}

void add_account(const Context& context, const Login& login, const NewAccount& account) {
  Redfish service(context);
  Json body = {{"UserName", login.user}, {"RoleId", account.role}};
  if (!account.tenant.empty()) body["Oem"]["Weft"]["Tenant"] = account.tenant;
  if (!account.without_password) body["Password"] = read_password(login, true);
  service.send("POST", uri::accounts, body);
}

void set_password(const Context& context, const Login& login) {
  Redfish service(context);
  const std::string path = member_named(uri::accounts, login.user);
  service.send("PATCH", path, {{"Password", read_password(login, true)}});
}

void issue_token(const Context& context, const std::string& account) {
  const Json issued = Redfish(context).send(
      "POST", uri::action(member_named(uri::accounts, account), "IssueToken"), Json::object());
  write_stdout(Fields(issued).text("Token") + '\n');
}

void remove_account(const Context& context, const std::string& account) {
  Redfish(context).send("DELETE", member_named(uri::accounts, account));
}

}  // namespace weft::cli
