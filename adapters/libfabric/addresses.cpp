#include "adapters/libfabric/addresses.hpp"

#include <cstring>

#include "runtime/region.hpp"

namespace weft::provider {
namespace {

using courier::Name;

/// An exported vector. A name follows for each address, with zeros for one that is vacant or a region.
struct ExportHeader {
  std::array<char, 4> mark{'w', 'f', 'a', 'v'};
  std::uint32_t version = 1;
  std::uint64_t count = 0;
};
static_assert(sizeof(ExportHeader) == 16);

std::optional<Name> name_in(const void* bytes) noexcept {
  return Name::parse({static_cast<const std::byte*>(bytes), sizeof(Name)});
}

const char* write_text(fid_av* /*vector*/, const void* address, char* buffer, std::size_t* size) {
  const std::optional<Name> name = name_in(address);
  const std::string text = name ? name->text() : "weft://(not a name)";
  std::snprintf(buffer, *size, "%s", text.c_str());
  *size = text.size() + 1;
  return buffer;
}

}  // namespace

int copy_name(const Name& name, void* buffer, std::size_t& size) noexcept {
  const std::size_t room = std::exchange(size, sizeof name);
  if (room != 0) std::memcpy(buffer, &name, std::min(room, sizeof name));
  return room < sizeof name ? -FI_ETOOSMALL : 0;
}

constinit fi_ops_av AddressVector::calls{
    .size = sizeof(fi_ops_av),
    .insert =
        [](fid_av* vector, const void* names, std::size_t count, fi_addr_t* addresses, std::uint64_t flags,
           void* context) {
          if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) return -FI_EBADFLAGS;
          return enter(vector, [&](AddressVector& self) {
            return self.insert(static_cast<const std::byte*>(names), count, addresses,
                               (flags & FI_SYNC_ERR) != 0 ? static_cast<int*>(context) : nullptr);
          });
        },
    .insertsvc = unsupported,
    .insertsym = unsupported,
    .remove =
        [](fid_av* vector, fi_addr_t* addresses, std::size_t count, std::uint64_t) {
          return enter(vector, [&](AddressVector& self) { return self.remove({addresses, count}); });
        },
    .lookup =
        [](fid_av* vector, fi_addr_t address, void* buffer, std::size_t* size) {
          return enter(vector, [&](AddressVector& self) {
            const Name* const name = self.name_at(address);
            if (name != nullptr) copy_name(*name, buffer, *size);
            return name != nullptr ? 0 : -FI_ENOENT;
          });
        },
    .straddr = write_text,
    .av_set =
        [](fid_av* vector, fi_av_set_attr* attributes, fid_av_set** set, void* context) {
          return enter(vector, [&](AddressVector& self) {
            return open_object<AddressSet>(set, self, *attributes, context);
          });
        }};

AddressVector::AddressVector(Domain& domain, void* context) : Member(domain, FI_CLASS_AV, context) {
  ops = &calls;
  const Domain::Lock lock(domain);
  domain.vectors.insert(this);
}

AddressVector::~AddressVector() {
  const Domain::Lock lock(domain());
  domain().vectors.erase(this);
}

const Name* AddressVector::name_at(fi_addr_t address) const noexcept {
  if (address >= entries_.size()) return nullptr;
  const std::optional<Name>& name = entries_[address].name;
  return name ? &*name : nullptr;
}

std::shared_ptr<runtime::Region> AddressVector::region_at(fi_addr_t address) const noexcept {
  return address < entries_.size() ? entries_[address].region : nullptr;
}

fi_addr_t AddressVector::address_of(const Name& name) const noexcept {
  const auto found = by_id_.lower_bound({name.id, 0});
  return found != by_id_.end() && found->first == name.id ? found->second : FI_ADDR_NOTAVAIL;
}

fi_addr_t AddressVector::address_of_region(std::uint64_t id) const noexcept {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.region && entry.region->id() == id; });
  return found == entries_.end() ? FI_ADDR_NOTAVAIL : found - entries_.begin();
}

fi_addr_t AddressVector::add(Entry entry) {
  const fi_addr_t address = vacant_.empty() ? entries_.size() : vacant_.extract(vacant_.begin()).value();
  if (address == entries_.size()) entries_.emplace_back();
  if (entry.name) by_id_.emplace(entry.name->id, address);
  entries_[address] = std::move(entry);
  return address;
}

int AddressVector::insert(const std::byte* names, std::size_t count, fi_addr_t* addresses, int* errors) {
  int inserted = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Name> name = name_in(names + i * sizeof(Name));
    const fi_addr_t address = name ? add({name}) : FI_ADDR_NOTAVAIL;
    inserted += name ? 1 : 0;
    if (addresses != nullptr) addresses[i] = address;
    if (errors != nullptr) errors[i] = name ? 0 : FI_EINVAL;
  }
  return inserted;
}

fi_addr_t AddressVector::insert_region(const char* ticket) {
  domain().runtime()->check_process();
  return add({.region = runtime::Region::of_ticket(domain().runtime(), ticket, {})});
}

int AddressVector::remove(std::span<const fi_addr_t> addresses) {
  int result = 0;
  for (const fi_addr_t address : addresses) {
    if (address >= entries_.size() || !vacant_.insert(address).second) {
      result = -FI_ENOENT;
      continue;
    }
    if (const Name* name = name_at(address)) by_id_.erase({name->id, address});
    entries_[address] = {};
    for (Cache* cache : caches) {
      if (address < cache->size()) (*cache)[address] = nullptr;
    }
  }
  return result;
}

int AddressVector::export_to(void* buffer, std::size_t& size) const {
  const ExportHeader header{.count = entries_.size()};
  const std::size_t needed = sizeof header + entries_.size() * sizeof(Name);
  if (std::exchange(size, needed) < needed) return -FI_ETOOSMALL;
  auto* at = static_cast<std::byte*>(mempcpy(buffer, &header, sizeof header));
  for (const Entry& entry : entries_) {
    const Name name = entry.name.value_or(Name{.version = 0});
    at = static_cast<std::byte*>(mempcpy(at, &name, sizeof name));
  }
  return 0;
}

int AddressVector::import_from(std::span<const std::byte> bytes) {
  if (entries_.size() != vacant_.size())
    base::fail(Errc::invalid_argument, "addresses can be imported only into an empty vector");
  const ExportHeader own;
  ExportHeader header{.mark = {}};
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.mark != own.mark)
    base::fail(Errc::invalid_argument, "these bytes are no exported address vector");
  if (header.version != own.version) {
    base::fail(Errc::unsupported, "the exported address vector has version {}, and this provider reads {}",
               header.version, own.version);
  }
  bytes = bytes.subspan(sizeof header);
  if (bytes.size() % sizeof(Name) != 0 || bytes.size() / sizeof(Name) != header.count)
    base::fail(Errc::invalid_argument,
               "the exported address vector is cut short, or has bytes after its end");

  std::vector<Entry> entries;
  for (; !bytes.empty(); bytes = bytes.subspan(sizeof(Name))) {
    entries.push_back({name_in(bytes.data())});
    if (!entries.back().name && bytes[0] != std::byte{0})
      base::fail(Errc::invalid_argument, "address {} of the exported vector is damaged", entries.size() - 1);
  }
  entries_ = std::move(entries);
  vacant_.clear();
  for (fi_addr_t address = 0; address < entries_.size(); ++address) {
    const Name* const name = name_at(address);
    name != nullptr ? void(by_id_.emplace(name->id, address)) : void(vacant_.insert(address));
  }
  return 0;
}

}  // namespace weft::provider
