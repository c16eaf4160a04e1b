#include "transports/mapped/catalogue.hpp"

#include <algorithm>
#include <array>

namespace weft::mapped {
namespace {

constexpr std::uint64_t magic = 0x5645'4474'6665'7789;  // "\x89weftDEV"
constexpr std::uint64_t current_version = 1;

struct Slot {
  std::uint64_t text_bytes;  ///< zero if it is free; stored last
  std::uint64_t offset;
  std::array<char, 1008> text;
};

bool has_label(const Slot& slot) {
  if (slot.text_bytes == 0 || slot.text_bytes > slot.text.size()) return false;
  try {
    base::parse_label({slot.text.data(), slot.text_bytes}, "a slot");
    return true;
  } catch (const Error& error) {
    return error.code() == Errc::unsupported;
  }
}

template <class T>
program::Range range_of(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

/// Little-endian.
struct Catalogue::Image {
  std::uint64_t magic;
  std::uint64_t version;  ///< zero until the rest is whole
  std::uint64_t granule_bytes;
  std::array<std::uint64_t, 509> reserved;
  std::array<Slot, 2044> slots;
};

Catalogue::Catalogue(const base::PoolConfig& pool, int fd, std::uint64_t granule_bytes)
    : device_(pool.device), mapping_(fd, 0, granule_bytes, true) {
  static_assert(sizeof(Image) == size_bytes);
  Image& stored = image();
  const std::span words(reinterpret_cast<std::uint64_t*>(&stored), size_bytes / 8);
  const auto is_zero = [](std::uint64_t word) { return word == 0; };
  if (stored.magic != magic || stored.version == 0) {
    if (!std::all_of(words.begin() + (stored.magic == magic ? 3 : 0), words.end(), is_zero)) {
      if (stored.magic == magic || std::any_of(stored.slots.begin(), stored.slots.end(), has_label)) {
        base::fail(Errc::malformed,
                   "the header of the pool on {} is damaged, and the pool is left as it is; restore the "
                   "device, or zero its first 2 MiB to give its regions up",
                   device_);
      }
      if (!pool.overwrite) {
        base::fail(Errc::bad_configuration,
                   "{} holds data that is not a weft pool's, and is left as it is; to destroy that data, set "
                   "`overwrite = true` for pool {}",
                   device_, pool.name);
      }
      std::fill(words.begin(), words.end(), 0);
      mapping_.commit(range_of(stored));
    }
    commit(stored.magic, magic);
    commit(stored.granule_bytes, granule_bytes);
    commit(stored.version, current_version);
  }
  if (stored.version != current_version) {
    base::fail(Errc::unsupported, "the pool on {} has version {}, and this weft reads {}; use a newer one",
               device_, stored.version, current_version);
  }
  if (stored.granule_bytes != granule_bytes) {
    base::fail(Errc::bad_configuration,
               "the pool on {} was made with an alignment of {}, and it now has {}; restore that", device_,
               stored.granule_bytes, granule_bytes);
  }
  // An agent that was killed may have stored more than it flushed.
  mapping_.commit(range_of(stored));
}

Catalogue::Image& Catalogue::image() const noexcept {
  return *reinterpret_cast<Image*>(mapping_.bytes().data());
}

void Catalogue::commit(std::uint64_t& word, std::uint64_t value) {
  std::atomic_ref(word).store(value);
  mapping_.commit(range_of(word));
}

std::vector<Catalogue::Entry> Catalogue::entries() const {
  std::vector<Entry> found;
  for (std::size_t index = 0; index < image().slots.size(); ++index) {
    const Slot& slot = image().slots[index];
    if (slot.text_bytes == 0) continue;
    const std::string_view text(slot.text.data(), std::min(slot.text_bytes, slot.text.size()));
    found.push_back({index, slot.offset,
                     base::parse_label(text, fmt::format("slot {} of the pool on {}", index, device_))});
  }
  return found;
}

std::size_t Catalogue::add(std::uint64_t offset, const base::Label& label) {
  auto& slots = image().slots;
  auto* const slot =
      std::find_if(slots.begin(), slots.end(), [](const Slot& s) { return s.text_bytes == 0; });
  if (slot == slots.end()) {
    base::fail(Errc::names_full, "{} keeps at most {} named regions; release one", device_, slots.size());
  }
  const std::string text = base::to_text(label);
  if (text.size() > slot->text.size()) {
    base::fail(Errc::limit_exceeded, "a region's label has at most {} bytes; use a shorter name",
               slot->text.size());
  }
  slot->offset = offset;
  text.copy(slot->text.data(), text.size());
  mapping_.commit(range_of(*slot));
  try {
    commit(slot->text_bytes, text.size());
  } catch (const Error&) {
    std::atomic_ref(slot->text_bytes).store(0);
    throw;
  }
  return slot - slots.begin();
}

void Catalogue::remove(std::size_t slot) { commit(image().slots.at(slot).text_bytes, 0); }

}  // namespace weft::mapped
