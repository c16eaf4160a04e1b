#include "control/service/web/tasks.hpp"

#include <fmt/format.h>

#include "base/secret.hpp"

namespace weft::control {
namespace {

constexpr const char* service = "/redfish/v1/TaskService";
constexpr const char* tasks = "/redfish/v1/TaskService/Tasks";
constexpr const char* monitors = "/redfish/v1/TaskService/TaskMonitors";

}  // namespace

Tasks::Tasks(Loop& loop, Router& router) : loop_(loop) {
  router.show(service, [](const Look& look) {
    Json body = resource(look.path, "TaskService.v1_3_0", "Tasks");
    body.update(
        {{"ServiceEnabled", true}, {"CompletedTaskOverWritePolicy", "Oldest"}, {"Tasks", link_to(tasks)}});
    return body;
  });
  router.show(tasks, [this](const Look& look) {
    return collection_of(look, "TaskCollection", tasks_,
                         [&](const auto& task) { return is_for(*task, look.who); });
  });
  router.show(uri::child(tasks, "*"), [this](const Look& look) {
    const Task* const task = find(look);
    return task != nullptr ? show(look.id, *task) : Json();
  });
  router.add({"GET", uri::child(monitors, "*"), {}, [this](const Visit& visit) {
                const Task* const task = find(visit);
                if (task == nullptr) refuse_missing(visit.path);
                visit.reply(task->response ? *task->response : pending(visit.id, *task));
              }});
}

Reply Tasks::allow(const Visit& visit, const std::string& name) {
  const auto task = std::make_shared<Task>(Task{name, visit.who.tenant, visit.who.account});
  const bool at_once = lower_case(visit.request.header("prefer")).find("respond-async") != std::string::npos;
  const auto announce = [this, weak = std::weak_ptr(task), reply = visit.reply] {
    const std::shared_ptr<Task> waiting = weak.lock();
    if (!waiting || waiting->response || !make_room(waiting->tenant)) return;
    const std::string id = fmt::format("{:08x}-{}", ++count_, base::random_hex(8));
    tasks_.emplace(id, waiting);
    reply(pending(id, *waiting));
  };
  // A job's token could not read the task.
  if (visit.who.job.empty()) at_once ? announce() : loop_.after(patience, announce);
  return [task, reply = visit.reply](const Response& response) {
    if (task->response) return;
    task->response = response;
    task->ended = date_time();
    // If it has had its task, only the audit log hears this.
    reply(response);
  };
}

void Tasks::disown(const std::string& tenant) {
  std::erase_if(tasks_, [&](const auto& entry) { return entry.second->tenant == tenant; });
}

bool Tasks::is_for(const Task& task, const Principal& who) {
  return (task.account == who.account && task.tenant == who.tenant) ||
         (who.sees(task.tenant) && who.meets({configure_manager}));
}

const Tasks::Task* Tasks::find(const Look& look) const {
  const auto found = tasks_.find(look.id);
  return found != tasks_.end() && is_for(*found->second, look.who) ? found->second.get() : nullptr;
}

bool Tasks::make_room(const std::string& tenant) {
  const auto is_its = [&](const auto& entry) { return entry.second->tenant == tenant; };
  if (static_cast<std::size_t>(std::count_if(tasks_.begin(), tasks_.end(), is_its)) < max_of_tenant)
    return true;
  const auto oldest = std::find_if(tasks_.begin(), tasks_.end(), [&](const auto& entry) {
    return is_its(entry) && entry.second->response;
  });
  if (oldest == tasks_.end()) return false;
  tasks_.erase(oldest);
  return true;
}

void Tasks::expire() {
  const std::string oldest = date_time(std::chrono::system_clock::now() - afterlife);
  std::erase_if(tasks_,
                [&](const auto& entry) { return entry.second->response && entry.second->ended < oldest; });
}

Json Tasks::show(const std::string& id, const Task& task) {
  Json body = resource(uri::child(tasks, id), "Task.v1_7_4", task.name);
  body.update(
      {{"StartTime", task.started}, {"TaskMonitor", uri::child(monitors, id)}, {"TaskState", "Running"}});
  if (!task.response) return body;
  const bool failed = task.response->status >= 400;
  body.update({{"EndTime", task.ended},
               {"TaskState", failed ? "Exception" : "Completed"},
               {"TaskStatus", failed ? "Critical" : "OK"},
               {"PercentComplete", 100}});
  if (failed) body["Messages"] = parse_object(task.response->body).at("error").at("@Message.ExtendedInfo");
  return body;
}

Response Tasks::pending(const std::string& id, const Task& task) {
  Response response = json_response(show(id, task), 202);
  response.headers = {{"Location", uri::child(monitors, id)}, {"Retry-After", "1"}};
  return response;
}

}  // namespace weft::control
