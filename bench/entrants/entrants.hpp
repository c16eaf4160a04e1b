// Who can do a piece of work: weft, its peers, and the limits.
#pragma once

#include "bench/harness/race.hpp"
#include "bench/harness/testbed.hpp"

namespace weft::bench {

/// Offers one entry for each setting that may be its best.
using Entrant = std::function<std::vector<Entry>(Testbed&, const Work&)>;

// Through weft.

/// One blocking call: contiguous, with a layout, or with a chain.
Entrant weft_call(Path path);
/// One operation for each block, prepared and submitted as the queue's depth allows.
Entrant weft_stream(Path path);
enum class Order { sequential, random };
/// One operation for each block, with a new one for each that is reaped.
Entrant weft_at_depth(Path path, std::size_t depth, Order order);
/// With no layout: one operation for each block, or one contiguous operation and a plain loop.
Entrant weft_by_hand(Path path);
/// The same bytes in one block.
Entrant weft_contiguous(Path path);

// Peers.

enum class Lists { longest, none };
Entrant libfabric(const std::string& provider, Lists lists = Lists::longest);
/// Over its shared memory for the mapped path, and else over TCP.
Entrant ucx(Path path);
/// What is left out and why, if this host cannot run it. Else empty.
std::string ucx_objection();

// Limits.

/// A load, memcpy or loop on the mapping, compiled for the work's shape.
Entrant plain_code();
/// One request and one reply on a polled TCP socket, with plain code at the other end.
Entrant plain_socket();
/// The same, with all the blocks as one.
Entrant plain_stream();

// The other ends, which `weft-bench target NAME` runs. Each prints `ready`, and serves until interrupted.

void serve_libfabric(const std::string& provider, std::span<std::byte> region);
void serve_ucx(const std::string& target, std::span<std::byte> region);
void serve_socket(std::span<std::byte> region);

}  // namespace weft::bench
