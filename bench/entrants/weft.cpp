#include <cstring>
#include <numeric>
#include <random>
#include <weft/weft.hpp>

#include "base/error.hpp"
#include "bench/entrants/entrants.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/entrants/repeat.hpp"

namespace weft::bench {
namespace {

using Kind = Work::Kind;
using Side = Work::Side;

/// What a loop needs of the testbed, small enough to stay in registers.
struct Ends {
  Ends(Testbed& testbed, Path path)
      : queue(&testbed.holder(path).queue),
        region(&testbed.holder(path).region),
        buffer(testbed.memory().buffer.data()),
        shown(testbed.memory().region) {}

  Entry entry(const Work& work, const std::string& method, std::function<void(std::size_t)> run) const {
    Entry made{work, region->path_reason(), method, std::move(run)};
    if (region->block_size() == 0) return made;
    made.before_turn = [*this] { require(queue->put(*region, 0, shown)); };
    made.before_check = [*this] { require(queue->get(*region, 0, shown)); };
    return made;
  }

  Operation operation(Kind kind, std::uint64_t offset, std::span<std::byte> bytes) const {
    return kind == Kind::put ? Operation::put(*region, offset, bytes)
                             : Operation::get(*region, offset, bytes);
  }

  Queue* queue;
  const Region* region;
  std::byte* buffer;
  std::span<std::byte> shown;  ///< what is checked
};

/// Gives `make` a blocking get or put of `size` bytes, which takes the offset and the buffer.
template <class Make>
auto with_transfer(Ends ends, Kind kind, std::size_t size, Make make) {
  return with_size(size, [=](auto bytes) {
    if (kind == Kind::put) {
      return make([=](std::uint64_t at, std::byte* from) {
        require(ends.queue->put(*ends.region, at, {from, std::size_t{bytes}}));
      });
    }
    return make([=](std::uint64_t at, std::byte* to) {
      require(ends.queue->get(*ends.region, at, {to, std::size_t{bytes}}));
    });
  });
}

Entry contiguous(Ends ends, const Work& work) {
  const auto loop = [=](auto transfer) {
    return repeat([=, offset = opaque(std::uint64_t{0})] { transfer(offset, ends.buffer); });
  };
  return ends.entry(work, "one blocking call", with_transfer(ends, work.kind, work.shape.block, loop));
}

Entry with_layout(Ends ends, const Work& work) {
  const Shape& shape = work.shape;
  const auto layout = std::make_shared<Layout>(Layout::strided(shape.block, {{shape.count, shape.stride}}));
  const auto once = [=, bytes = std::span(ends.buffer, work.extent(Side::buffer))] {
    Operation operation = ends.operation(work.kind, 0, bytes);
    require(ends.queue->execute(work.strided == Side::region ? operation.region_layout(*layout)
                                                             : operation.buffer_layout(*layout)));
  };
  return ends.entry(work, "one call with a layout", repeat(once));
}

Entry with_chain(Ends ends, const Work& work) {
  const auto chain = std::make_shared<Chain>();
  Value at = chain->load(0);
  for (std::size_t step = 2; step < work.shape.count; ++step) at = chain->load(at);
  chain->get(at, {ends.buffer, sizeof(std::uint64_t)});
  return ends.entry(work, "one chain", repeat([=] { require(ends.queue->run(*ends.region, *chain)); }));
}

Entry streamed(Ends ends, const Work& work) {
  // A quarter of the default depth, so that the server works on some while the next are prepared.
  constexpr std::size_t per_submit = 256;
  const auto once = [=, region_step = work.step(Side::region), buffer_step = work.step(Side::buffer)] {
    Counter counter{};
    for (std::size_t block = 0; block < work.shape.count && counter.failed == 0; ++block) {
      Operation operation = ends.operation(work.kind, block * region_step,
                                           {ends.buffer + block * buffer_step, work.shape.block});
      operation.count(counter);
      while (ends.queue->prepare(operation) && counter.failed == 0) {
        ends.queue->wait(counter, counter.succeeded + 1);
      }
      if ((block + 1) % per_submit == 0) ends.queue->submit();
    }
    ends.queue->drain();
    if (Completion failure; ends.queue->reap({&failure, 1}) != 0) fail_operation(failure.error());
  };
  return ends.entry(work, "prepare and submit, with a counter", repeat(once));
}

Entry at_depth(Ends ends, const Work& work, std::size_t depth, Order order) {
  const auto blocks = std::make_shared<std::vector<std::size_t>>(work.shape.count);
  std::iota(blocks->begin(), blocks->end(), 0);
  if (order == Order::random) std::shuffle(blocks->begin(), blocks->end(), std::mt19937_64(1));
  const auto completions = std::make_shared<std::vector<Completion>>(depth);
  const auto once = [=, size = work.shape.block] {
    for (std::size_t started = 0, ended = 0; ended < blocks->size();) {
      for (; started < std::min(ended + depth, blocks->size()); ++started) {
        const std::size_t offset = (*blocks)[started] * size;
        require(ends.queue->prepare(ends.operation(work.kind, offset, {ends.buffer + offset, size})));
      }
      ends.queue->submit();
      const std::size_t count = ends.queue->reap(*completions, 1);
      for (const Completion& completion : std::span(*completions).first(count)) require(completion.error());
      ended += count;
    }
  };
  return ends.entry(work, fmt::format("prepare, submit and reap, at depth {}", depth), repeat(once));
}

Entry block_by_block(Ends ends, const Work& work) {
  const auto loop = [=](auto transfer) {
    return repeat([=, region_step = work.step(Side::region), buffer_step = work.step(Side::buffer)] {
      for (std::size_t block = 0; block < work.shape.count; ++block) {
        transfer(block * region_step, ends.buffer + block * buffer_step);
      }
    });
  };
  return ends.entry(work, "a blocking call for each block",
                    with_transfer(ends, work.kind, work.shape.block, loop));
}

Entry packed_by_hand(Ends ends, const Work& work) {
  const auto staging = std::make_shared<Pages>(work.shape.size());
  const auto once = [=, loops = loops_for(work.shape)] {
    const auto packed = staging->bytes();
    if (work.kind == Kind::put) {
      loops.gather(packed.data(), ends.buffer);
      require(ends.queue->put(*ends.region, 0, packed));
    } else {
      require(ends.queue->get(*ends.region, 0, packed));
      loops.scatter(ends.buffer, packed.data());
    }
  };
  return ends.entry(work, "a plain loop and one contiguous call", repeat(once));
}

Entry read_with_gaps(Ends ends, const Work& work) {
  const auto staging = std::make_shared<Pages>(work.shape.extent());
  const auto once = [=, loops = loops_for(work.shape)] {
    require(ends.queue->get(*ends.region, 0, staging->bytes()));
    loops.gather(ends.buffer, staging->bytes().data());
  };
  return ends.entry(work, "one call that reads the gaps too, and a plain loop", repeat(once));
}

}  // namespace

Entrant weft_call(Path path) {
  return [=](Testbed& testbed, const Work& work) {
    const auto enter = work.kind == Kind::chase ? with_chain
                       : work.shape.count > 1   ? with_layout
                                                : contiguous;
    return std::vector{enter({testbed, path}, work)};
  };
}

Entrant weft_stream(Path path) {
  return [=](Testbed& testbed, const Work& work) { return std::vector{streamed({testbed, path}, work)}; };
}

Entrant weft_at_depth(Path path, std::size_t depth, Order order) {
  return [=](Testbed& testbed, const Work& work) {
    return std::vector{at_depth({testbed, path}, work, depth, order)};
  };
}

Entrant weft_by_hand(Path path) {
  return [=](Testbed& testbed, const Work& work) {
    const Ends ends(testbed, path);
    // Waiting for each block can win only where there is no round trip.
    std::vector entries{path == Path::mapped ? block_by_block(ends, work) : streamed(ends, work)};
    if (work.strided == Side::buffer) {
      entries.push_back(packed_by_hand(ends, work));
    } else if (work.kind == Kind::get) {
      entries.push_back(read_with_gaps(ends, work));
    }
    return entries;
  };
}

Entrant weft_contiguous(Path path) {
  return [=](Testbed& testbed, const Work& work) {
    return std::vector{contiguous({testbed, path}, {work.kind, {work.shape.size()}})};
  };
}

}  // namespace weft::bench
