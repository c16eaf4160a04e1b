#include "tests/conformance/site.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace weft::test {
namespace {

constexpr std::uint64_t shared_bytes = 1_GiB;  // only what is touched is there
constexpr std::size_t guard_bytes = 64;

// Exposes each range of `shared` that it is told, and answers with the ticket.
void expose_on_request(std::span<std::byte> shared) {
  const Runtime runtime = Runtime::open();
  std::vector<Region> regions;
  for (std::uint64_t offset = 0, size = 0; std::cin >> offset >> size;) {
    say(regions.emplace_back(runtime.expose(shared.subspan(offset, size))).ticket());
  }
}

}  // namespace

const std::vector<Way>& ways() {
  using enum Way::Owner;
  const Environment tcp{{"WEFT_TRANSPORT", "fabric"}, {"WEFT_FABRIC_PROVIDER", "tcp"}};
  const Environment strict = tcp + Environment{{"WEFT_FABRIC_STRICT_REGISTRATION", "true"}};
  // The lab has the devices for the ways from `dax` on.
  const Environment verbs{{"WEFT_TRANSPORT", "verbs"}};
  const Environment eager = verbs + Environment{{"WEFT_VERBS_WORK_REQUEST", "0"},
                                                {"WEFT_VERBS_REGISTRATION", "0"},
                                                {"WEFT_VERBS_EXTENDED", "false"}};
  const std::string file = "size = '256M'\ndirectory = 'regions'";
  const std::string dax = "device = '/dev/dax0.0'\ntrusted = 'admin'";
  const std::string blocks = "kind = 'block'\nsize = '256M'\n";
  const std::string large_blocks = blocks + "block_size = 4096\ndirectory = 'volumes'";
  const Environment digests{{"WEFT_NVME_DIGESTS", "true"}};
  const Environment nvmet{{"WEFT_NVME_TARGET", "nvmet"}, {"WEFT_NVME_TRANSPORT", "tcp"}};
  // Beyond loopback a host must prove its key.
  const Environment keyed = nvmet + Environment{{"WEFT_FABRIC_ADDRESS", "192.0.2.1"}};
  static const std::vector<Way> all{
      {"embedded", this_process, Path::mapped},
      {"mapped", weftd, Path::mapped},
      {"tcp", weftd, Path::fabric, tcp},
      {"shm", weftd, Path::fabric, tcp + Environment{{"WEFT_FABRIC_PROVIDER", "shm"}}},
      {"tcp_strict", weftd, Path::fabric, strict},
      {"tcp_strict_pinned", weftd, Path::fabric, strict, true},
      {"tcp_one_sided", weftd, Path::fabric, tcp + Environment{{"WEFT_FABRIC_ONE_SIDED_MIN", "1"}}, false,
       true},
      {.name = "file", .owner = weftd, .path = Path::mapped, .pool = file},
      {.name = "file_tcp", .owner = weftd, .path = Path::fabric, .environment = tcp, .pool = file},
      {.name = "mirror", .owner = weftd, .path = Path::fabric, .environment = tcp, .copies = 2},
      {"exposed", another_process, Path::fabric},
      {.name = "nvme", .owner = weftd, .path = Path::nvme, .pool = blocks},
      {.name = "nvme_file", .owner = weftd, .path = Path::nvme, .environment = digests, .pool = large_blocks},
      {.name = "dax", .owner = weftd, .path = Path::mapped, .pool = dax},
      {.name = "dax_tcp", .owner = weftd, .path = Path::fabric, .environment = tcp, .pool = dax},
      {.name = "dax_verbs", .owner = weftd, .path = Path::verbs, .environment = verbs, .pool = dax},
      {.name = "cxl", .owner = weftd, .path = Path::mapped, .pool = "cxl = 'mem0'\ntenant = 'admin'"},
      {.name = "nvmet_tcp", .owner = weftd, .path = Path::nvme, .environment = nvmet, .pool = large_blocks},
      {.name = "nvmet_tcp_guarded",
       .owner = weftd,
       .path = Path::nvme,
       .environment = keyed + digests,
       .pool = blocks},
      {.name = "nvmet_rdma",
       .owner = weftd,
       .path = Path::nvme,
       .environment = keyed + Environment{{"WEFT_NVME_TRANSPORT", "rdma"}},
       .pool = blocks},
      {"verbs", weftd, Path::verbs, verbs},
      {"verbs_pinned", weftd, Path::verbs, verbs, true},
      {"verbs_one_sided", weftd, Path::verbs, eager, false, true},
      {.name = "verbs_mirror", .owner = weftd, .path = Path::verbs, .environment = verbs, .copies = 2},
      {"verbs_exposed", another_process, Path::verbs},
      {"rxm", weftd, Path::fabric,
       tcp + Environment{{"WEFT_FABRIC_PROVIDER", "verbs"}, {"FI_UNIVERSE_SIZE", "16"}}},
  };
  return all;
}

Site::Site(const Way& way) : way_(way), environment_(way.environment) {
  RuntimeOptions options{.timeout = patience};
  if (way.owner == Way::Owner::weftd) {
    // An emulated device can take longer to zero a lease than a service waits by default.
    fabric_.emplace(FabricOptions{.environment = {{"WEFT_TIMEOUT", "120"}}});
    fabric_->add_agent(way.pool.empty()
                           ? AgentOptions{}
                           : AgentOptions{.memory = "",
                                          .config = "[[pool]]\nname = 'plain'\nsize = '64M'\n"
                                                    "[[pool]]\nname = 'stored'\n" +
                                                    way.pool +
                                                    (way.is_persistent() ? "\npersistent = true" : "")});
    if (way.copies > 1) fabric_->add_agent();
    options.service = fabric_->url();
    options.ca_file = fabric_->ca_file();
    options.token = fabric_->token();
  } else if (way.owner == Way::Owner::another_process) {
    void* memory = ::mmap(nullptr, shared_bytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
    shared_ = {static_cast<std::byte*>(memory), shared_bytes};
    exposer_.emplace(child([&] { expose_on_request(shared_); }));
  }
  runtime_ = Runtime::open(options);
  instance = this;
}

Site::~Site() {
  if (!shared_.empty()) ::munmap(shared_.data(), shared_.size());
}

Subject Site::subject(std::uint64_t size) {
  if (exposer_) {
    // Eight bytes apart and so off any page boundary, as a process's own objects are.
    const std::uint64_t offset = std::exchange(shared_used_, (shared_used_ + size + 15) / 8 * 8);
    if (shared_used_ > shared_.size()) throw std::length_error("the exposer has no memory left");
    exposer_->write(std::to_string(offset) + ' ' + std::to_string(size) + '\n');
    const std::string ticket = exposer_->read_line();
    return {runtime_->redeem(ticket), shared_.subspan(offset, size), ticket};
  }
  const std::string name = "subject" + std::to_string(names_++);
  const bool unmappable = way_.is_block() || way_.copies > 1;
  const pid_t agent = unmappable ? fabric_->agent().process().pid() : 0;
  const Backing::Files before = Backing::files_of(agent);
  Region region = runtime_->acquire({.size = size,
                                     .block = way_.is_block(),
                                     .pool = way_.copies > 1     ? "pool0"
                                             : way_.pool.empty() ? ""
                                                                 : "stored",
                                     .name = name,
                                     .copies = way_.copies});
  if (way_.is_persistent()) kept_.push_back(name);
  if (unmappable) {
    const auto backing = std::make_shared<Backing>(agent, before, size);
    return {std::move(region), backing->bytes(), name, {}, backing};
  }
  Region witness = runtime_->attach(name, {.mappable = true});
  return {std::move(region), memory_of(witness), name, std::move(witness)};
}

void Site::release_kept() {
  for (const std::string& name : std::exchange(kept_, {})) runtime_->release(name);
}

Region Site::read_only(const Subject& subject) const {
  const Access access{.read_only = true};
  return exposer_ ? runtime_->redeem(subject.handle, access) : runtime_->attach(subject.handle, access);
}

Operation Counts::increment(std::size_t which) {
  if (subject_.region.block_size() == 0)
    return Operation::atomic(subject_.region, 8 * which, Atomic::add, 1UL);
  static constexpr std::byte mark{1};
  const std::uint64_t number = marks_++;
  return Operation::put(subject_.region, marks_of(which) + number % 16 * 4_KiB + number / 16, {&mark, 1});
}

std::uint64_t Counts::total(std::size_t which) const {
  if (subject_.region.block_size() == 0) return peek(subject_.memory, 8 * which);
  return std::ranges::count(subject_.memory.subspan(marks_of(which), 64_KiB), std::byte{1});
}

Buffer::Buffer(std::size_t size, std::uint64_t seed)
    : seed_(seed),
      start_(guard_bytes + seed % 16),
      size_(size),
      storage_(noise(start_ + size + guard_bytes, seed)) {
  if (Site::current().way().pins && size > 0) pin_ = Site::current().runtime().pin(bytes());
}

Verdict Buffer::holds(std::span<const std::byte> expected) const {
  Verdict inside = same_bytes(std::span(storage_).subspan(start_, size_), expected);
  if (!inside) return inside << " in the buffer";
  Bytes whole = noise(storage_.size(), seed_);
  test::copy(std::span(whole).subspan(start_), expected);
  return same_bytes(storage_, whole) << " among the buffer's guards";
}

}  // namespace weft::test
