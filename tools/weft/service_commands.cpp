// The command line of the commands in administration.hpp.
#include "base/units.hpp"
#include "tools/weft/administration.hpp"
#include "tools/weft/command_line.hpp"

namespace weft::cli {
namespace {

struct Arguments {
  std::string subject;
  std::string tenant;
  bool read_only = false;
  bool follow = false;
  bool dry_run = false;
  bool cancel = false;
  unsigned depth = UINT_MAX;
  Login login;
  NewAgent agent;
  NewAccount account;
  QuotaChange quota;
  TopOptions top;
};

void add_password_flag(CLI::App& command, bool& flag) {
  command.add_flag("--password-stdin", flag, "Read the password from stdin");
}

void add_agents(Menu& menu, const std::shared_ptr<Arguments>& given) {
  const Context& context = menu.context;
  auto& agents = menu.add_command(menu.app, "agents", "List the agents, or add or remove one", "agents",
                                  [&] { list_agents(context); });
  menu.add_json(agents);
  auto& adding = menu.add_command(agents, "add", "Add another vendor's agent, or a whole Sunfish server",
                                  "agents add https://pool7:8443 --user weft",
                                  [&context, given] { add_agent(context, given->agent); });
  adding.add_option("URL", given->agent.url, "Where it listens")->required();
  adding.add_option("--user", given->agent.login.user, "The service's account there");
  add_password_flag(adding, given->agent.login.from_stdin);
  adding.add_option("--public-key", given->agent.public_key,
                    "The SHA-256 of its public key, in base64, in place of a CA");
  adding.add_option("--account", given->agent.account, "The account here with which it sends events");
  menu.add_command(agents, "remove", "Remove an agent, with its pools and their leases", "agents remove 7c1e",
                   [&context, given] { remove_agent(context, given->subject); })
      .add_option("AGENT", given->subject, "Its URL, its id, or the start of its id")
      ->required();
}

void add_drain(Menu& menu, const std::shared_ptr<Arguments>& given) {
  const Context& context = menu.context;
  auto& command = menu.add_command(
      menu.app, "drain", "Move every region off a pool, while its holders carry on", "drain node7",
      [&context, given] { (given->cancel ? cancel_drain : drain)(context, given->subject); });
  command.add_option("POOL", given->subject, "The pool")->required();
  command.add_flag("--cancel", given->cancel, "Stop moving, and let the pool take leases again");
  menu.add_json(command);
}

void add_tenants(Menu& menu, const std::shared_ptr<Arguments>& given) {
  const Context& context = menu.context;
  auto& tenants = menu.add_command(menu.app, "tenants", "List the tenants and their quotas, or change them",
                                   "tenants", [&] { list_tenants(context); });
  menu.add_json(tenants);
  for (CLI::App* command :
       {&menu.add_command(tenants, "add", "Add a tenant", "tenants add physics --memory 64G",
                          [&context, given] { add_tenant(context, given->subject, given->quota); }),
        &menu.add_command(tenants, "set", "Change a tenant's quotas", "tenants set physics --block none",
                          [&context, given] { set_quota(context, given->subject, given->quota); })}) {
    command->add_option("NAME", given->subject, "The tenant")->required();
    add(*command, "--memory", "SIZE", given->quota.memory, parse_quota,
        "Its quota of volatile memory, or none");
    add(*command, "--persistent", "SIZE", given->quota.persistent, parse_quota, "Of persistent memory");
    add(*command, "--block", "SIZE", given->quota.block, parse_quota, "Of block storage");
  }
  menu.add_command(tenants, "remove", "Remove a tenant that has nothing left", "tenants remove physics",
                   [&context, given] { remove_tenant(context, given->subject); })
      .add_option("NAME", given->subject, "The tenant")
      ->required();

  auto& granting = menu.add_command(
      menu.app, "grant", "Open a named region to another tenant, who attaches to OWNER/NAME",
      "grant table physics --read-only",
      [&context, given] { grant(context, given->subject, given->tenant, given->read_only); });
  granting.add_flag("--read-only", given->read_only, "For reading alone");
  for (CLI::App* command :
       {&granting, &menu.add_command(menu.app, "revoke", "Take a grant back, and end the leases that it gave",
                                     "revoke table physics", [&context, given] {
                                       revoke(context, given->subject, given->tenant);
                                     })}) {
    command->add_option("NAME", given->subject, "The region")->required();
    command->add_option("TENANT", given->tenant, "The other tenant")->required();
  }
}

void add_accounts(Menu& menu, const std::shared_ptr<Arguments>& given) {
  const Context& context = menu.context;
  auto& logging_in = menu.add_command(
      menu.app, "login", "Log in to the service, for this user's later commands and programs",
      "login --user ada", [&context, given] { log_in(context, given->login); });
  logging_in.add_option("--user,USER", given->login.user, "The account (default: ask)");
  add_password_flag(logging_in, given->login.from_stdin);
  menu.add_command(menu.app, "logout", "End that login", "logout", [&] { log_out(context); });

  auto& accounts = menu.add_command(menu.app, "accounts", "List the accounts, or change them", "accounts",
                                    [&] { list_accounts(context); });
  menu.add_json(accounts);
  auto& adding = menu.add_command(accounts, "add", "Add an account", "accounts add ada --tenant physics",
                                  [&context, given] { add_account(context, given->login, given->account); });
  adding.add_option("--tenant", given->account.tenant, "By default your own");
  adding.add_option("--role", given->account.role, "Administrator, Operator, ReadOnly or Agent")
      ->capture_default_str();
  auto& changing =
      menu.add_command(accounts, "password", "Set an account's password", "accounts password admin",
                       [&context, given] { set_password(context, given->login); });
  add_password_flag(adding, given->login.from_stdin);
  add_password_flag(changing, given->login.from_stdin);
  adding.add_flag("--no-password", given->account.without_password, "It only ever uses a token")
      ->excludes("--password-stdin");
  for (CLI::App* command :
       {&adding, &changing,
        &menu.add_command(accounts, "token", "Print a new WEFT_TOKEN for an account, in place of its last",
                          "accounts token node7",
                          [&context, given] { issue_token(context, given->login.user); }),
        &menu.add_command(accounts, "remove", "Remove an account", "accounts remove ada",
                          [&context, given] { remove_account(context, given->login.user); })}) {
    command->add_option("NAME", given->login.user, "The account")->required();
  }
}

}  // namespace

void add_service_commands(Menu& menu) {
  const Context& context = menu.context;
  const auto given = std::make_shared<Arguments>();

  auto& applying = menu.add_command(
      menu.app, "apply", "Show what a manifest would change, and change it, whole or not at all",
      "apply cluster.json --dry-run", [&context, given] { apply(context, given->subject, given->dry_run); });
  applying.add_option("FILE", given->subject, "A Redfish manifest; - is stdin")->required();
  applying.add_flag("--dry-run", given->dry_run, "Only show it");

  auto& tree =
      menu.add_command(menu.app, "tree", "Show the service's Redfish resources", "tree Fabrics --depth 2",
                       [&context, given] { print_tree(context, given->subject, given->depth); });
  tree.add_option("PATH", given->subject, "Where to start, below /redfish/v1 (default: the hardware)");
  tree.add_option("--depth", given->depth, "How many levels to show below it");

  auto& events = menu.add_command(menu.app, "events", "Show the recent events", "events --follow",
                                  [&context, given] { print_events(context, given->follow); });
  events.add_flag("-f,--follow", given->follow, "Go on with new ones, until interrupted");

  auto& top = menu.add_command(menu.app, "top", "Watch pools, leases and traffic", "top --interval 5s",
                               [&context, given] { watch(context, given->top); });
  add(top, "--interval", "TIME", given->top.interval, base::parse_duration,
      "Between two views (default: 2s)");
  top.add_option("-n,--count", given->top.count, "Stop after this many (default: 1, unless on a terminal)");
  for (CLI::App* command : {&applying, &tree, &events, &top}) menu.add_json(*command);

  add_agents(menu, given);
  add_drain(menu, given);
  add_tenants(menu, given);
  add_accounts(menu, given);
}

}  // namespace weft::cli
