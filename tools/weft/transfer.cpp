// weft put, weft get

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/weft/commands.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr std::uint64_t piece_bytes = 4_MiB;

/// The bytes from the transfer's offset to the region's end. Throws if its range lies outside.
std::uint64_t room_for(const Transfer& transfer, const Region& region) {
  if (transfer.offset > region.size()) {
    base::fail(Errc::out_of_range, "--offset {} is past the end of {}, which has {} bytes", transfer.offset,
               base::cited(transfer.name), region.size());
  }
  const std::uint64_t room = region.size() - transfer.offset;
  if (transfer.size_bytes > room) {
    base::fail(Errc::out_of_range, "--size {} is too much: {} has {} bytes from offset {}",
               *transfer.size_bytes, base::cited(transfer.name), room, transfer.offset);
  }
  return room;
}

/// Calls `move(offset, buffer)` for each piece, until it gives an error.
template <class Move>
void in_pieces(const Transfer& transfer, std::uint64_t size_bytes, std::string_view verb, Move move) {
  std::vector<std::byte> buffer(std::min(size_bytes, piece_bytes));
  Progress progress(size_bytes);
  for (std::uint64_t done = 0; done < size_bytes;) {
    transfer.before_piece();
    const std::span piece(buffer.data(), std::min(size_bytes - done, piece_bytes));
    if (const std::error_code error = move(transfer.offset + done, piece)) {
      base::fail(static_cast<Errc>(error.value()), "cannot {} {} after {} of {} bytes: {}; see `weft leases`",
                 verb, base::cited(transfer.name), done, size_bytes, error.message());
    }
    done += piece.size();
    progress.show(done);
  }
}

}  // namespace

std::uint64_t put(const Context& context, const Transfer& transfer) {
  const Runtime runtime = context.connect();
  const Region region = runtime.attach(transfer.name);
  const std::uint64_t room = room_for(transfer, region);

  // One byte more than fits is enough to know, even of a stream that never ends.
  InputFile input(transfer.file, transfer.size_bytes.value_or(room + 1));
  if (input.size_bytes() > room) {
    base::fail(Errc::out_of_range,
               "{} does not fit: {} has {} bytes from offset {}, and nothing was written; "
               "acquire a larger region, or pass --size",
               input.name(), base::cited(transfer.name), room, transfer.offset);
  }
  if (transfer.size_bytes > input.size_bytes()) {
    base::fail(Errc::invalid_argument, "--size {} is too much: {} has {} bytes, and nothing was written",
               *transfer.size_bytes, input.name(), input.size_bytes());
  }

  Queue queue = runtime.queue();
  in_pieces(transfer, input.size_bytes(), "write", [&](std::uint64_t offset, std::span<std::byte> piece) {
    input.read(piece);
    const std::error_code error = queue.put(region, offset, piece);
    return error || !region.persistent() ? error : queue.persist(region, offset, piece.size());
  });
  tell(fmt::format("put {} bytes at offset {} of {}, which has {}", input.size_bytes(), transfer.offset,
                   base::cited(transfer.name), base::format_size(region.size())));
  return input.size_bytes();
}

void get(const Context& context, const Transfer& transfer) {
  const Runtime runtime = context.connect();
  const Region region = runtime.attach(transfer.name, {.read_only = true});
  const std::uint64_t size_bytes = transfer.size_bytes.value_or(room_for(transfer, region));

  OutputFile output(transfer.file);
  Queue queue = runtime.queue();
  in_pieces(transfer, size_bytes, "read", [&](std::uint64_t offset, std::span<std::byte> piece) {
    const std::error_code error = queue.get(region, offset, piece);
    if (!error) output.write(piece);
    return error;
  });
  output.commit();
}

}  // namespace weft::cli
