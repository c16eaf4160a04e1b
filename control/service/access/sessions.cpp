#include "control/service/access/sessions.hpp"

#include <sodium.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/service/events/audit.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

constexpr const char* service = "/redfish/v1/SessionService";
constexpr const char* idle_time_key = "session_timeout";
constexpr std::size_t max_user_bytes = 64;

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), nullptr, &size, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    size = 0;
  }
  return bytes.substr(0, size);
}

}  // namespace

Sessions::Sessions(Loop& loop, Store& store, Journal& journal, Accounts& accounts, Passwords& passwords,
                   Audit& audit, Router& router)
    : loop_(loop), journal_(journal), accounts_(accounts), passwords_(passwords), audit_(audit) {
  if (const auto settings = store.load(Store::Kind::setting); settings.contains(idle_time_key))
    idle_time_ = std::chrono::seconds(std::stoul(settings.at(idle_time_key)));
  for (const auto& [id, document] : store.load(Store::Kind::session)) {
    const Json json = parse_object(document);
    sessions_[id] = {json.at("Account"), json.at("Digest"), json.at("Address"), json.at("Created")};
    by_token_[sessions_[id].digest] = id;
  }
  accounts.watchers.emplace_back(
      [this](const std::string& account, Accounts::Change change, const std::string& maker) {
        proven_.erase(account);
        for (auto at = sessions_.begin(); at != sessions_.end();) {
          const auto& [id, session] = *at++;
          if (session.account == account && (id != maker || change != Accounts::Change::password)) end(id);
        }
      });

  const std::string member = uri::child(uri::sessions, "*");
  router.show(service, [this](const Look&) { return show_service(); });
  router.add({"PATCH", service, {configure_manager, true}, [this](const Visit& visit) {
                const Patch patch(visit, show_service(), {"/SessionTimeout"});
                const std::uint64_t seconds = patch.result().number("SessionTimeout");
                if (seconds < 30 || seconds > 86400) refuse_value("SessionTimeout", "from 30 to 86400");
                idle_time_ = std::chrono::seconds(seconds);
                journal_.put(Store::Kind::setting, idle_time_key, std::to_string(seconds));
                visit.reply(patch.response(show_service()));
              }});
  router.show(uri::sessions, [this](const Look& look) {
    return collection_of(look, "SessionCollection", sessions_,
                         [&](const Session& session) { return is_for(session, look.who); });
  });
  router.show(member, [this](const Look& look) {
    return sessions_.contains(look.id) && is_for(sessions_.at(look.id), look.who) ? show(look.id) : Json();
  });
  // A login is audited here, where its account is known.
  router.add({.method = "POST",
              .pattern = uri::sessions,
              .need = {no_privilege},
              .handle = std::bind_front(&Sessions::log_in, this),
              .effect = Router::Route::Effect::reads});
  router.add({"DELETE", member, {configure_self}, [this](const Visit& visit) {
                end(visit.id);
                visit.reply({204});
              }});
}

void Sessions::identify(const Request& request, const Reply& reply, const Done& done) {
  if (const std::string token = request.header("x-auth-token"); !token.empty()) {
    const auto found = by_token_.find(digest_of(token));
    if (found == by_token_.end()) return done(holder_of(token));
    Session& session = sessions_.at(found->second);
    session.last_use = Clock::now();
    Principal who = accounts_.principal(session.account);
    who.session = found->second;
    return done(who);
  }
  const std::string header = request.header("authorization");
  const std::string scheme = lower_case(header.substr(0, header.find(' ')));
  const std::string_view value = base::trimmed(std::string_view(header).substr(scheme.size()));
  // Prometheus can send a token in no other way.
  if (scheme == "bearer") return done(holder_of(std::string(value)));
  if (scheme != "basic") return done({});
  const std::string pair = from_base64(value);
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos)
    refuse_credentials("the Authorization header is not USER:PASSWORD in base64");
  check({pair.substr(0, colon), pair.substr(colon + 1), request.peer}, reply, done);
}

Principal Sessions::holder_of(const std::string& token) const {
  Principal who = accounts_.holder_of(token);
  return who.account.empty() ? other_holder(token) : who;
}

base::Token Sessions::seal_of(const Credentials& given) const {
  return base::Token::derived_from(pepper_ + given.address + '\n' + given.password);
}

/// While an address has failures on record for an account, even the right password waits its turn. Otherwise
/// a quick answer would tell a guesser all that the slow one does.
void Sessions::check(const Credentials& given, const Reply& reply, const Done& done) {
  const std::string key = given.address + ' ' + given.user.substr(0, max_user_bytes);
  const Clock::time_point now = Clock::now();
  const auto own = by_name_and_address_.admit(key, now);
  const auto shared = own ? by_address_.admit(given.address, now) : std::nullopt;
  if (!shared) {
    const std::string seconds = std::to_string(Throttle::longest_pause.count());
    Response slow =
        refusal(429, "ServiceTemporarilyUnavailable", Errc::denied,
                fmt::format("too many logins from this address have failed; wait {} s", seconds), {seconds});
    slow.headers["Retry-After"] = seconds;
    refuse(std::move(slow));
  }
  const Done forgiving = [this, key, address = given.address, done](const Principal& who) {
    by_name_and_address_.forget(key);
    by_address_.forgive(address);
    done(who);
  };
  const Clock::duration pause = std::max(*own, *shared);
  if (pause == Clock::duration::zero()) return judge(given, reply, forgiving);
  loop_.after(pause, [=, this] { attempt(reply, [&] { judge(given, reply, forgiving); }); });
}

void Sessions::judge(const Credentials& given, const Reply& reply, const Done& done) {
  if (const auto proof = proven_.find(given.user); proof != proven_.end() && proof->second == seal_of(given))
    return done(accounts_.principal(given.user));
  const auto hash_now = [this, user = given.user] {
    return accounts_.principal(user).account.empty() ? "" : accounts_.all().at(user).password_hash;
  };
  const std::string hash = hash_now();
  passwords_.verify(hash, given.password.substr(0, Passwords::max_bytes + 1), reply, [=, this](bool right) {
    const Principal who = accounts_.principal(given.user);
    if (right && hash == hash_now()) {
      proven_[given.user] = seal_of(given);
      return done(who);
    }
    // A name that is nobody's may well be a password in the wrong field, so it is not recorded.
    audit_.note(who, given.address, messages::login_failed, {given.address});
    refuse_credentials("the user name or the password is wrong");
  });
}

void Sessions::log_in(const Visit& visit) {
  const Json json = visit.body();
  const Fields body(json);
  check({body.text("UserName"), body.text("Password"), visit.request.peer}, visit.reply,
        [this, reply = visit.reply, address = visit.request.peer](const Principal& who) {
          const auto is_its = [&](const auto& entry) { return entry.second.account == who.account; };
          if (static_cast<std::size_t>(std::count_if(sessions_.begin(), sessions_.end(), is_its)) >=
              max_sessions_of_account) {
            throw Complaint(Errc::service_unavailable,
                            fmt::format("the account has its limit of {} sessions; log out of one",
                                        max_sessions_of_account),
                            "SessionLimitExceeded");
          }
          const std::string id = base::random_hex(8);
          const std::string token = base::random_hex(32);
          const Session& session = sessions_[id] = {who.account, digest_of(token), address, date_time()};
          by_token_[session.digest] = id;
          journal_.put(Store::Kind::session, id,
                       to_text({{"Account", who.account},
                                {"Digest", session.digest},
                                {"Address", address},
                                {"Created", session.created}}));
          audit_.note(who, address, messages::request_served, {"POST", uri::child(uri::sessions, id), "201"});
          journal_.commit();
          Response response = creation(show(id));
          response.headers["X-Auth-Token"] = token;
          reply(response);
        });
}

void Sessions::expire() {
  const Clock::time_point oldest = Clock::now() - idle_time_;
  for (auto at = sessions_.begin(); at != sessions_.end();) {
    if (const auto& [id, session] = *at++; session.last_use < oldest) end(id);
  }
}

void Sessions::end(const std::string& id) {
  journal_.erase(Store::Kind::session, id);
  by_token_.erase(sessions_.extract(id).mapped().digest);
}

bool Sessions::is_for(const Session& session, const Principal& who) const {
  return session.account == who.account ||
         (who.meets({configure_manager}) && who.sees(accounts_.all().at(session.account).tenant));
}

Json Sessions::show(const std::string& id) const {
  const Session& session = sessions_.at(id);
  Json body = resource(uri::child(uri::sessions, id), "Session.v1_8_0", "Session");
  body.update({{"UserName", session.account},
               {"Password", nullptr},
               {"SessionType", "Redfish"},
               {"ClientOriginIPAddress", session.address},
               {"CreatedTime", session.created}});
  return body;
}

Json Sessions::show_service() const {
  Json body = resource(service, "SessionService.v1_2_0", "Sessions");
  body.update({{"ServiceEnabled", true},
               {"SessionTimeout", idle_time_.count()},
               {"Sessions", link_to(uri::sessions)}});
  return body;
}

}  // namespace weft::control
