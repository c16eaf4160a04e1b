#include "adapters/libfabric/groups.hpp"

#include <algorithm>

namespace weft::provider {
namespace {

using Action = collective::Step::Action;
using courier::Operation;

std::uint64_t hash_of(std::span<const std::uint64_t> words) {
  const auto bytes = std::as_bytes(words);
  std::uint64_t hash = 0;
  std::memcpy(
      &hash,
      base::Token::derived_from({reinterpret_cast<const char*>(bytes.data()), bytes.size()}).bytes.data(),
      sizeof hash);
  return hash;
}

}  // namespace

Group::Group(Endpoint& endpoint, const AddressSet& set, void* context)
    : Member(endpoint.domain(), FI_CLASS_MC, context), endpoint_(endpoint) {
  for (const fi_addr_t address : set.members()) {
    if (members.emplace_back(endpoint.peer_at(address)) == nullptr)
      base::fail(Errc::invalid_argument, "the set's address {} has been removed from its vector", address);
  }
  std::ranges::sort(members, {}, [](const courier::Peer* peer) { return peer->name.id; });
  members.erase(std::unique(members.begin(), members.end()), members.end());
  for (const courier::Peer* member : members) hosts.push_back(member->name.host);
}

Group::~Group() {
  const Domain::Lock lock(domain());
  endpoint_->groups().forget(*this);
}

std::size_t Group::rank_of(const courier::Name& name) const noexcept {
  return std::ranges::find(members, name.id, [](const courier::Peer* peer) { return peer->name.id; }) -
         members.begin();
}

// The members need no round to agree on their tags: each derives them from who they are, and from how often
// it has joined these. Joining is then a barrier.
int Groups::join(const AddressSet& set, bool only_multicast, fid_mc** handle, void* context) {
  if (!endpoint_.is_enabled()) return -FI_EOPBADSTATE;
  if (endpoint_.events() == nullptr) return -FI_ENOEQ;
  if (&set.vector() != endpoint_.addresses()) return -FI_EINVAL;
  const auto is_own = [&](fi_addr_t address) {
    const courier::Name* const name = set.vector().name_at(address);
    return name != nullptr && *name == endpoint_.courier().name();
  };
  if (!only_multicast && std::ranges::none_of(set.members(), is_own)) return -FI_EINVAL;

  auto* const group = new Group(endpoint_, set, context);
  *handle = group;
  groups_.emplace(group->fi_addr = next_address_++, group);
  if (only_multicast) {
    announce(*group, WEFT_OK);
    return 0;
  }
  std::vector<std::uint64_t> words;
  for (const courier::Peer* member : group->members) words.push_back(member->name.id);
  words.push_back(joins_[hash_of(words)]++);
  group->next_tag = hash_of(words);
  add_job(*group, {collective::Kind::barrier}, 0).joins = true;
  advance();
  return 0;
}

const std::vector<courier::Peer*>* Groups::members_of(fi_addr_t group) const noexcept {
  const auto found = groups_.find(group);
  return found == groups_.end() ? nullptr : &found->second->members;
}

ssize_t Groups::start(const Call& call) {
  const auto found = groups_.find(call.group);
  if (found == groups_.end() || !found->second->next_tag) return -FI_EINVAL;
  if (jobs_.size() == max_operations) return -FI_EAGAIN;
  Group& group = *found->second;
  std::size_t root = 0;
  if (call.kind == collective::Kind::broadcast || call.kind == collective::Kind::reduce) {
    const courier::Name* const name = endpoint_.addresses()->name_at(call.root);
    if (name == nullptr || (root = group.rank_of(*name)) == group.members.size()) return -FI_EINVAL;
  }
  const bool has_output =
      call.kind != collective::Kind::reduce || root == group.rank_of(endpoint_.courier().name());
  if (has_output && call.output == nullptr && !call.input.empty()) return -FI_EINVAL;

  Job& job = add_job(group, call, root);
  if (!has_output) job.own_array.resize(call.input.size());
  job.array = {has_output ? static_cast<std::byte*>(call.output) : job.own_array.data(), call.input.size()};
  if (!job.array.empty()) std::memmove(job.array.data(), call.input.data(), job.array.size());
  advance();
  return 0;
}

Groups::Job& Groups::add_job(Group& group, const Call& call, std::size_t root) {
  Job& job = jobs_.emplace_back();
  job.group = Use(group);
  job.call = call;
  job.tag = group.next_tag.value()++;
  job.steps = collective::plan(call.kind, group.hosts, group.rank_of(endpoint_.courier().name()), root);
  return job;
}

bool Groups::advance() {
  bool worked = false;
  jobs_.remove_if([&](Job& job) {
    for (; !job.waiting && job.next < job.steps.size(); worked = true) take_step(job);
    if (job.waiting) return false;
    finish(job);
    return worked = true;
  });
  return worked;
}

// After a failure a member still takes its steps, and sends the status in place of the array. So those that
// wait for it fail too, and none hangs.
void Groups::take_step(Job& job) {
  const collective::Step& step = job.steps[job.next++];
  Operation& operation = endpoint_.courier().make(step.action == Action::send ? Verb::send : Verb::receive);
  operation.space = Space::collective;
  operation.flags = Operation::urgent;
  operation.peer = job.group->members[step.member];
  operation.tag = job.tag;
  operation.data = job.status;
  operation.owner = &job;
  if (step.action == Action::combine) job.incoming.resize(job.array.size());
  if (job.status == WEFT_OK)
    operation.buffer.assign(step.action == Action::combine ? job.incoming.data() : job.array.data(),
                            job.array.size());
  job.waiting = true;
  endpoint_.courier().post(operation);
}

void Groups::Job::on_end(const Operation& operation) {
  waiting = false;
  if (status == WEFT_OK) status = operation.status;
  if (status != WEFT_OK || operation.verb == Verb::send) return;
  if (operation.data != WEFT_OK || operation.size_bytes != array.size()) {
    status =
        operation.data != WEFT_OK ? static_cast<base::Status>(operation.data) : WEFT_ERROR_INVALID_ARGUMENT;
  } else if (steps[next - 1].action == Action::combine) {
    program::reduce(call.element, call.combine, array.data(), incoming.data(),
                    array.size() / program::width_of(call.element));
  }
}

void Groups::finish(const Job& job) {
  if (job.joins) return announce(*job.group, job.status);
  const std::uint64_t label = endpoint_.label_for_transmit(FI_COLLECTIVE, job.call.flags);
  endpoint_.count_transmit(label, job.status == WEFT_OK);
  endpoint_.report_transmit(job.call.context, label, job.status);
}

void Groups::announce(Group& group, base::Status status) {
  const fi_eq_entry entry{&group.fid, group.fid.context, 0};
  if (status == WEFT_OK)
    return endpoint_.events()->post(FI_JOIN_COMPLETE, std::as_bytes(std::span(&entry, 1)));
  endpoint_.events()->post_error({entry.fid, entry.context, 0, errno_of(status), static_cast<int>(status)});
}

}  // namespace weft::provider
