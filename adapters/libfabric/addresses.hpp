// An address vector, and sets of its addresses. An address is an index, for either type of vector.
#pragma once

#include <rdma/fi_collective.h>

#include "adapters/libfabric/domain.hpp"
#include "transports/courier/name.hpp"

namespace weft::runtime {
class Region;
}

namespace weft::provider {

class AddressVector final : public Member<AddressVector, fid_av> {
 public:
  /// An endpoint's peers by their addresses, with null for those that it has not looked up.
  using Cache = std::vector<courier::Peer*>;

  AddressVector(Domain& domain, void* context);
  ~AddressVector();

  std::size_t size() const noexcept { return entries_.size(); }
  /// Each is null unless the address stands for one.
  const courier::Name* name_at(fi_addr_t address) const noexcept;
  std::shared_ptr<runtime::Region> region_at(fi_addr_t address) const noexcept;
  /// Each is FI_ADDR_NOTAVAIL if it has none.
  fi_addr_t address_of(const courier::Name& name) const noexcept;
  fi_addr_t address_of_region(std::uint64_t id) const noexcept;

  int export_to(void* buffer, std::size_t& size) const;
  int import_from(std::span<const std::byte> bytes);
  /// Throws weft::Error.
  fi_addr_t insert_region(const char* ticket);

  std::set<Cache*> caches;

 private:
  struct Entry {
    std::optional<courier::Name> name{};
    std::shared_ptr<runtime::Region> region{};
  };

  fi_addr_t add(Entry entry);
  int insert(const std::byte* names, std::size_t count, fi_addr_t* addresses, int* errors);
  int remove(std::span<const fi_addr_t> addresses);
  static fi_ops_av calls;

  std::vector<Entry> entries_;
  std::set<fi_addr_t> vacant_;
  std::set<std::pair<std::uint64_t, fi_addr_t>> by_id_;
};

class AddressSet final : public Member<AddressSet, fid_av_set> {
 public:
  /// Throws weft::Error.
  AddressSet(AddressVector& vector, const fi_av_set_attr& attributes, void* context);

  const AddressVector& vector() const noexcept { return *vector_; }
  const std::set<fi_addr_t>& members() const noexcept { return members_; }

 private:
  template <class Change>
  static int combine(fid_av_set* set, const fid_av_set* other, Change change) noexcept;
  static fi_ops_av_set calls;

  const Use<AddressVector> vector_;
  std::set<fi_addr_t> members_;
};

/// Copies as much as fits, and sets the size that all of it needs.
int copy_name(const courier::Name& name, void* buffer, std::size_t& size) noexcept;

}  // namespace weft::provider
