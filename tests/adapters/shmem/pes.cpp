#include "tests/adapters/shmem/pes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <map>
#include <sstream>
#include <system_error>

namespace weft::test {
namespace {

class Server {
 public:
  /// Returns the PE's end.
  base::Fd add() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "socketpair");
    sockets_.emplace_back(ends[0]);
    return base::Fd(ends[1]);
  }

  /// Until every PE has hung up, or one has that the others would wait for.
  void serve(Clock::time_point deadline) {
    std::vector<pollfd> open;
    open.reserve(sockets_.size());
    for (const base::Fd& socket : sockets_) open.push_back({socket.get(), POLLIN});
    while (!open.empty() && (open.size() == sockets_.size() || arrived_ == sockets_.size()) &&
           Clock::now() < deadline) {
      poll(open.data(), open.size(), 100);
      std::erase_if(open, [&](const pollfd& each) { return each.revents != 0 && !answer(each.fd); });
    }
    sockets_.clear();
  }

 private:
  static void reply(int socket, const std::string& line) {
    send(socket, (line + '\n').data(), line.size() + 1, MSG_NOSIGNAL);
  }

  bool answer(int socket) {
    std::array<char, 1024> line{};
    if (recv(socket, line.data(), line.size() - 1, 0) <= 0) return false;
    std::map<std::string, std::string> fields;
    std::istringstream words(line.data());
    for (std::string word; words >> word;)
      fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);

    const std::string& verb = fields["cmd"];
    if (verb == "init") reply(socket, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
    if (verb == "get_my_kvsname") reply(socket, "cmd=my_kvsname kvsname=job");
    if (verb == "put") values_[fields["key"]] = fields["value"], reply(socket, "cmd=put_result rc=0");
    if (verb == "get") reply(socket, "cmd=get_result rc=0 value=" + values_.at(fields["key"]));
    if (verb == "finalize") reply(socket, "cmd=finalize_ack");
    if (verb == "barrier_in" && ++arrived_ == sockets_.size()) {
      for (const base::Fd& each : sockets_) reply(each.get(), "cmd=barrier_out");
    }
    return true;
  }

  std::vector<base::Fd> sockets_;
  std::map<std::string, std::string> values_;
  std::size_t arrived_ = 0;
};

}  // namespace

std::vector<Result> run_pes(const std::vector<Command>& commands) {
  Server server;
  std::vector<Process> processes;
  for (Command command : commands) {
    const base::Fd end = server.add();
    command.environment = Environment{{"PMI_FD", std::to_string(end.get())},
                                      {"PMI_RANK", std::to_string(processes.size())},
                                      {"PMI_SIZE", std::to_string(commands.size())},
                                      {"SHMEM_SYMMETRIC_SIZE", "16M"}} +
                          command.environment;
    command.before_exec = [&] { fcntl(end.get(), F_SETFD, 0); };
    processes.emplace_back(command);
  }
  server.serve(Clock::now() + 5min);
  std::vector<Result> results;
  results.reserve(processes.size());
  for (Process& process : processes) results.push_back(process.finish());
  return results;
}

}  // namespace weft::test
