// Getting events to subscribers: in order, and without a queue for each.
#include "base/log.hpp"
#include "control/service/events/subscriptions.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_records_in_push = 64;
constexpr std::size_t max_records_in_write = 256;
constexpr std::uint64_t longest_pause_seconds = 3600;

std::string event_of(const std::string& context, std::vector<Json> records) {
  for (std::size_t index = 0; index < records.size(); ++index)
    records[index]["MemberId"] = std::to_string(index);
  return to_text({{"@odata.type", "#Event.v1_13_0.Event"},
                  {"Id", records.back().at("EventId")},
                  {"Name", "Event"},
                  {"Context", context},
                  {"Events", records}});
}

std::string stream_text(const std::string& context, const std::vector<Json>& records) {
  std::string text;
  for (const Json& record : records)
    text += fmt::format("id: {}\ndata: {}\n\n", Fields(record).text("EventId"),
                        event_of(context, std::vector(1, record)));
  return text;
}

bool is_about_a_pool(const Record& record) {
  return record.message_id.find(".ResourceStatusChanged") != std::string::npos;
}

bool concerns(const Record& record, const std::string& holder) {
  return holder.empty() || record.subject.holder == holder || is_about_a_pool(record);
}

}  // namespace

void Subscriptions::announce(const Record& record) {
  std::vector<std::string> ids;
  const auto add = [&](const std::string& holder) {
    for (auto at = by_holder_.lower_bound({holder, ""}); at != by_holder_.end() && at->first == holder; ++at)
      ids.push_back(at->second);
  };
  if (is_about_a_pool(record)) {
    for (const auto& [holder, id] : by_holder_) ids.push_back(id);
  } else {
    add("");
    if (!record.subject.holder.empty()) add(record.subject.holder);
  }
  for (const std::string& id : ids) {
    // A holder's stream with nothing unsent has had all that concerns it, however long ago that was.
    if (Subscriber* const one = find(id);
        one != nullptr && !one->holder.empty() && one->stream->backlog() == 0)
      one->next = record.id;
    deliver(id);
  }
}

Subscriptions::Batch Subscriptions::batch_for(const Subscriber& subscriber, std::size_t most) const {
  const Principal who = accounts_.principal(subscriber.account);
  if (who.account.empty()) return {{}, chronicle_.next_id()};
  Batch batch{{}, std::max(subscriber.next, chronicle_.first_id())};
  if (batch.next != subscriber.next) {
    Record gap = Record::of(messages::gap, {}, {});
    gap.id = batch.next - 1;
    batch.records.push_back(gap.json());
  }
  for (; batch.next < chronicle_.next_id() && batch.records.size() < most; ++batch.next) {
    const Record& record = chronicle_.at(batch.next);
    if (concerns(record, subscriber.holder) &&
        (record.subject.tenant.empty() || who.sees(record.subject.tenant)) &&
        subscriber.filter.passes(record))
      batch.records.push_back(record.json());
  }
  return batch;
}

std::string Subscriptions::history_for(Subscriber subscriber) const {
  subscriber.next = chronicle_.first_id();
  return stream_text(subscriber.context, batch_for(subscriber, SIZE_MAX).records) +
         fmt::format("id: {}\n\n", chronicle_.next_id() - 1);
}

void Subscriptions::deliver(const std::string& id) {
  if (Subscriber* const subscriber = find(id)) subscriber->stream ? write(*subscriber) : push(*subscriber);
}

void Subscriptions::write(Subscriber& subscriber) {
  if (subscriber.stream->backlog() != 0) return;
  const Batch batch = batch_for(subscriber, max_records_in_write);
  subscriber.next = batch.next;
  subscriber.stream->write(stream_text(subscriber.context, batch.records));
}

void Subscriptions::probe() {
  for (auto& [id, subscriber] : subscribers_) {
    if (!subscriber.stream || subscriber.stream->backlog() != 0) continue;
    subscriber.next = chronicle_.next_id();
    subscriber.stream->write(":\n\n");
  }
}

void Subscriptions::push(Subscriber& subscriber) {
  if (subscriber.sending || subscriber.suspended) return;
  Batch batch = batch_for(subscriber, max_records_in_push);
  if (batch.records.empty()) {
    subscriber.next = batch.next;
    return;
  }
  // The list may have changed since it subscribed.
  const Url url = parse_url(subscriber.destination, Schemes::also_http);
  if (!is_allowed(url))
    return retry(subscriber,
                 {Answer::Failure::untrusted, 0, "it is not among the `subscribers` in weft.toml"});
  subscriber.sending = true;
  loop_.call({.url = url.origin, .trust_any = !subscriber.verify},
             {"POST", url.target, event_of(subscriber.context, std::move(batch.records)), timeout_, 64U << 10,
              subscriber.headers},
             [this, id = subscriber.id, next = batch.next](const Answer& answer) {
               Subscriber* const sent = find(id);
               if (sent == nullptr) return;
               sent->sending = false;
               if (!answer.ok()) return retry(*sent, answer);
               sent->next = next;
               sent->failures = 0;
               push(*sent);
             });
}

void Subscriptions::retry(Subscriber& subscriber, const Answer& answer) {
  const std::string id = subscriber.id;
  if (++subscriber.failures > retry_attempts_ && !subscriber.policy.starts_with("RetryForever")) {
    subscriber.suspended = subscriber.policy == "SuspendRetries";
    base::log(base::LogLevel::warning,
              "the subscription {} is {}, because its events cannot be delivered: {}", id,
              subscriber.suspended ? "suspended" : "removed",
              answer.status == 0 ? answer.body : fmt::format("HTTP status {}", answer.status));
    return subscriber.suspended ? save(subscriber) : end(id);
  }
  const unsigned doublings =
      subscriber.policy.ends_with("Backoff") ? std::min(subscriber.failures - 1, 12U) : 0;
  subscriber.sending = true;
  loop_.after(std::chrono::seconds(std::min(retry_seconds_ << doublings, longest_pause_seconds)), [this, id] {
    if (Subscriber* const waiting = find(id)) waiting->sending = false;
    deliver(id);
  });
}

}  // namespace weft::control
