#include "tests/adapters/libfabric/node.hpp"

#include <cstring>

#include "base/environment.hpp"
#include "tests/support/files.hpp"

namespace weft::test {

Info weft_hints() {
  // libfabric reads it once, at its first call.
  [[maybe_unused]] static const bool set = base::set_variable("FI_PROVIDER_PATH", build_path("lib").c_str());
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->fabric_attr->prov_name = strdup("weft");
  return hints;
}

Info find_info(const fi_info* hints, std::uint32_t version) {
  fi_info* found = nullptr;
  fi_getinfo(version, nullptr, nullptr, 0, hints, &found);
  return {found, fi_freeinfo};
}

void must(ssize_t result) {
  if (result < 0) throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

Node::Node(const NodeOptions& options) {
  const Info hints = weft_hints();
  hints->caps = options.caps;
  hints->domain_attr->threading = options.threading;
  const Info info = find_info(hints.get());
  must(info ? 0 : -FI_ENODATA);
  must(fi_fabric(info->fabric_attr, &fabric, nullptr));
  must(fi_domain(fabric, info.get(), &domain, nullptr));
  must(fi_open_ops(&domain->fid, FI_WEFT_OPS, 0, reinterpret_cast<void**>(const_cast<fi_weft_ops**>(&weft)),
                   nullptr));
  fi_av_attr table{.type = FI_AV_TABLE};
  must(fi_av_open(domain, &table, &av, nullptr));
  fi_cq_attr queue{.format = FI_CQ_FORMAT_TAGGED, .wait_obj = options.wait};
  must(fi_cq_open(domain, &queue, &cq, nullptr));
  fi_cntr_attr counter{.wait_obj = options.wait};
  must(fi_cntr_open(domain, &counter, &sent, nullptr));
  must(fi_cntr_open(domain, &counter, &served, nullptr));
  must(fi_endpoint(domain, info.get(), &ep, nullptr));
  if (options.with_events) {
    fi_eq_attr events{.wait_obj = options.wait};
    must(fi_eq_open(fabric, &events, &eq, nullptr));
    must(weft->bind_events(domain, eq));
    must(fi_ep_bind(ep, &eq->fid, 0));
  }
  must(fi_ep_bind(ep, &av->fid, 0));
  must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | options.queue_flags));
  must(fi_ep_bind(ep, &sent->fid, FI_SEND | FI_READ | FI_WRITE));
  must(fi_ep_bind(ep, &served->fid, FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE));
  must(fi_enable(ep));
  if (!options.apart) all.push_back(this);
}

void Node::close_endpoint() {
  if (ep != nullptr) {
    EXPECT_EQ(fi_close(&std::exchange(ep, nullptr)->fid), 0);
  }
}

Node::~Node() {
  all.remove(this);
  close_endpoint();
  std::vector<fid*> objects;
  objects.reserve(registrations_.size());
  for (fid_mr* registration : registrations_) objects.push_back(&registration->fid);
  objects.insert(objects.end(), {&served->fid, &sent->fid, &cq->fid, &av->fid, &domain->fid});
  if (eq != nullptr) objects.push_back(&eq->fid);
  objects.push_back(&fabric->fid);
  for (fid* object : objects) EXPECT_EQ(fi_close(object), 0) << "class " << object->fclass;
}

void Node::advance_all() {
  for (const Node* node : all) fi_cq_read(node->cq, nullptr, 0);
}

std::string Node::name() const {
  std::array<unsigned char, 64> bytes{};
  std::size_t size = bytes.size();
  must(fi_getname(&ep->fid, bytes.data(), &size));
  std::string text;
  for (const unsigned char byte : std::span(bytes).first(size))
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return text;
}

fi_addr_t Node::meet(const std::string& name) const {
  std::array<unsigned char, 64> bytes{};
  for (std::size_t i = 0; i < name.size() / 2; ++i)
    bytes.at(i) = static_cast<unsigned char>(std::stoi(name.substr(2 * i, 2), nullptr, 16));
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  must(fi_av_insert(av, bytes.data(), 1, &address, 0, nullptr) == 1 ? 0 : -FI_EINVAL);
  return address;
}

void Node::expose(std::span<std::byte> memory, std::uint64_t key, std::uint64_t access) {
  fid_mr* registration = nullptr;
  must(fi_mr_reg(domain, memory.data(), memory.size(), access, 0, key, 0, &registration, nullptr));
  registrations_.push_back(registration);
}

std::optional<Outcome> Node::poll() const {
  Outcome outcome{};
  ssize_t result = fi_cq_readfrom(cq, &outcome, 1, &outcome.source);
  if (result == -FI_EAVAIL) result = fi_cq_readerr(cq, &outcome, 0);
  if (result == -FI_EAGAIN) return std::nullopt;
  must(result);
  return outcome;
}

Outcome Node::next() const {
  std::optional<Outcome> outcome;
  must(until([&] { return (outcome = poll()).has_value(); }) ? 0 : -FI_ETIMEDOUT);
  return outcome.value();
}

Outcome Node::done() const {
  const Outcome outcome = next();
  must(-outcome.err);
  return outcome;
}

int Node::next_event(std::span<std::byte> entry) const {
  std::uint32_t kind = 0;
  ssize_t result = 0;
  must(until([&] { return (result = fi_eq_read(eq, &kind, entry.data(), entry.size(), 0)) != -FI_EAGAIN; })
           ? 0
           : -FI_ETIMEDOUT);
  if (result != -FI_EAVAIL) return must(result), static_cast<int>(kind);
  fi_eq_err_entry error{};
  must(fi_eq_readerr(eq, &error, 0));
  return -error.err;
}

Pair::Pair(const NodeOptions& options, const Environment& more)
    : settings(GetParam().environment + more), a(options), b(options) {
  a.meet(b.name());
  b.meet(a.name());
}

std::vector<Way> all_ways() {
  if (std::getenv("IN_LAB_GUEST") != nullptr) return {{"verbs", {{"WEFT_TRANSPORT", "verbs"}}}};
  return {{"ring", {{"FI_WEFT_SINGLE_COPY", "never"}}},
          {"single_copy", {{"FI_WEFT_SINGLE_COPY", "always"}}},
          {"fabric", {{"WEFT_TRANSPORT", "fabric"}}}};
}

}  // namespace weft::test
