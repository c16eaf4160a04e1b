// Heat spreads over a cylinder that three processes share, each holding a tile of columns. At each step a
// process writes its edge columns straight into its neighbours' tiles, with a layout on both sides.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <weft/weft.hpp>

namespace {

constexpr int ranks = 3;
constexpr int rows = 128;
constexpr int columns = 32;
constexpr std::uint64_t steps = 50;
enum Side { left, right };

/// The first and the last column are the halo: copies of the neighbours' edges.
template <int Columns>
using Grid = std::array<std::array<double, Columns + 2>, rows>;

struct Tile {
  std::uint64_t halos_received[2];  // from each side
  Grid<columns> grids[2];           // for even and odd steps, so that a neighbour may be one step ahead
};

template <int Columns>
void heat_up(Grid<Columns>& grid, int first_column) {
  for (int row = 1; row < rows - 1; ++row) {
    for (int at = 1; at <= Columns; ++at) grid[row][at] = (row * 31 + (first_column + at) * 17) % 100;
  }
}

template <int Columns>
void relax(const Grid<Columns>& now, Grid<Columns>& next) {
  for (int row = 1; row < rows - 1; ++row) {
    for (int at = 1; at <= Columns; ++at) {
      next[row][at] = (now[row - 1][at] + now[row + 1][at] + now[row][at - 1] + now[row][at + 1]) / 4;
    }
  }
}

/// Whether the tile holds what one process alone computes for its columns.
bool matches_whole(const Grid<columns>& tile, int rank) {
  constexpr int all = ranks * columns;
  std::vector<Grid<all>> whole(2);
  heat_up<all>(whole[0], 0);
  for (std::uint64_t step = 0; step < steps; ++step) {
    for (auto& row : whole[step % 2]) {
      row.front() = row[all];
      row.back() = row[1];
    }
    relax<all>(whole[step % 2], whole[(step + 1) % 2]);
  }
  for (int row = 0; row < rows; ++row) {
    const double* expected = &whole[steps % 2][row][rank * columns + 1];
    if (!std::equal(expected, expected + columns, &tile[row][1])) return false;
  }
  return true;
}

void check(std::error_code error) {
  if (error) throw std::system_error(error);
}

/// Tells both neighbours a text, and returns theirs. A job launcher would offer this.
std::array<std::string, 2> trade(const std::array<int, 2>& sockets, const std::string& text) {
  for (const int socket : sockets) send(socket, text.data(), text.size(), MSG_NOSIGNAL);
  std::array<std::string, 2> theirs;
  for (const Side side : {left, right}) {
    std::array<char, 65536> message;
    const ssize_t size = recv(sockets[side], message.data(), message.size(), 0);
    if (size <= 0) throw std::runtime_error("a neighbour has gone");
    theirs[side].assign(message.data(), size);
  }
  return theirs;
}

int run_rank(int rank, const std::array<int, 2>& sockets) try {
  auto runtime = weft::Runtime::open();
  auto mine = runtime.acquire({.size = sizeof(Tile), .mappable = true});
  auto* tile = reinterpret_cast<Tile*>(mine.data());
  heat_up<columns>(tile->grids[0], rank * columns);

  const auto tickets = trade(sockets, mine.ticket());
  const weft::Region neighbours[] = {runtime.redeem(tickets[left]), runtime.redeem(tickets[right])};
  const auto column = weft::Layout::strided(sizeof(double), {{rows, sizeof tile->grids[0][0]}});
  auto queue = runtime.queue();

  // Tiles are alike, so a member of this one tells the offset in any.
  const auto offset_of = [&](const auto& member) -> std::uint64_t {
    return reinterpret_cast<const std::byte*>(&member) - mine.data();
  };
  for (std::uint64_t step = 0; step < steps; ++step) {
    const auto& grid = tile->grids[step % 2];
    for (const Side side : {left, right}) {
      const double& my_edge = grid[0][side == left ? 1 : columns];
      const double& their_halo = grid[0][side == left ? columns + 1 : 0];
      const std::span from(reinterpret_cast<const std::byte*>(&my_edge), column.extent());
      check(queue.put(neighbours[side], offset_of(their_halo), column, from, column));
      check(queue.store(neighbours[side], offset_of(tile->halos_received[1 - side]), step + 1));
    }
    for (const auto& received : tile->halos_received) {
      check(
          queue.wait_until(mine, offset_of(received), weft::Compare::greater, step, std::chrono::minutes(1)));
    }
    relax<columns>(grid, tile->grids[(step + 1) % 2]);
  }
  trade(sockets, "done");  // A ticket is good only while its holder keeps the region.

  const bool right_answer = matches_whole(tile->grids[steps % 2], rank);
  std::cout << "rank " << rank << (right_answer ? " is right (" : " is wrong (")
            << neighbours[left].path_reason() << ")\n";
  return right_answer ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "rank " << rank << ": " << error.what() << '\n';
  return 1;
}

}  // namespace

int main() {
  // Link i joins rank i, on its right, to the next rank.
  int links[ranks][2];
  for (auto& link : links) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, link) != 0) return 1;
  }
  const auto close_all_but = [&](const std::array<int, 2>& kept) {
    for (const auto& link : links) {
      for (const int end : link) {
        if (end != kept[left] && end != kept[right]) close(end);
      }
    }
  };

  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() != 0) continue;
    const std::array sockets{links[(rank + ranks - 1) % ranks][1], links[rank][0]};
    close_all_but(sockets);
    return run_rank(rank, sockets);
  }
  close_all_but({-1, -1});

  int succeeded = 0;
  for (int status = 0; wait(&status) > 0;) succeeded += status == 0;
  return succeeded == ranks ? 0 : 1;
}
