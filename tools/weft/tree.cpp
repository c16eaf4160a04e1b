// weft tree
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/redfish.hpp"

namespace weft::cli {
namespace {

/// Takes "Fabrics/CXL" as well as "/redfish/v1/Fabrics/CXL/".
std::string path_from(std::string_view typed) {
  std::string words(base::trimmed(typed));
  if (words.starts_with(uri::root)) words.erase(0, std::string_view(uri::root).size());
  std::replace(words.begin(), words.end(), '/', ' ');
  std::string path = uri::root;
  for (const std::string& segment : base::words_of(words)) {
    if (!std::all_of(segment.begin(), segment.end(), [](char letter) {
          return letter == '.' || control::is_identifier({&letter, 1});
        }))
      base::fail(Errc::invalid_argument,
                 "{} is not a path of the service; write one such as Fabrics or Chassis/pool0",
                 base::cited(typed));
    path = uri::child(path, segment);
  }
  return path;
}

void add_links_below(const Json& value, const std::string& path, std::set<std::string>& found) {
  if (!value.is_structured()) return;
  if (const auto link = value.find("@odata.id");
      link != value.end() && link->is_string() && uri::parent(*link) == path)
    found.insert(*link);
  for (const Json& part : value) add_links_below(part, path, found);
}

std::string line_for(const Json& body, const std::string& label) {
  const Fields resource(body);
  const std::string type = resource.text_or("@odata.type", "");
  if (resource.has("Members")) return label;
  std::string line = label + "  " + type.substr(type.rfind('.') + 1);
  const std::string name = resource.oem_or_empty().text_or("Name", resource.text_or("Name", label));
  if (name != label) line += ' ' + base::cited(name);
  if (resource.has("HostName")) line += " at " + resource.text("HostName");
  const Fields status = resource.object_or_empty("Status");
  for (const auto& [property, usual] : {std::pair{"State", "Enabled"}, {"Health", "OK"}}) {
    if (status.text_or(property, usual) != usual) line += " [" + status.text(property) + ']';
  }
  return base::printable(line);
}

struct Walk {
  Redfish service;
  bool json;
  Json resources = Json::array();

  void visit(const std::string& path, const std::string& label, const std::string& branch,
             const std::string& indent, unsigned depth) {
    std::set<std::string> children;
    for (std::string link = path; !link.empty();) {
      const Json page = service.get(link);
      json ? resources.push_back(page)
           : write_stdout(link == path ? branch + line_for(page, label) + '\n' : "");
      if (depth == 0) return;
      add_links_below(page, path, children);
      link = Fields(page).text_or("Members@odata.nextLink", "");
    }
    for (const std::string& child : children) {
      const bool last = child == *children.rbegin();
      try {
        visit(child, uri::last_segment(child), indent + (last ? "└─ " : "├─ "),
              indent + (last ? "   " : "│  "), depth - 1);
      } catch (const Error& error) {
        // Leases come and go meanwhile.
        if (error.code() != Errc::not_found) throw;
      }
    }
  }
};

}  // namespace

void print_tree(const Context& context, const std::string& start, unsigned depth) {
  Walk walk{Redfish(context), context.json};
  for (const std::string& top : start.empty()
                                    ? std::vector<std::string>{"Chassis", "Fabrics", "Storage", "Systems"}
                                    : std::vector{start}) {
    const std::string path = path_from(top);
    walk.visit(path, path, "", "", depth);
  }
  if (context.json) write_stdout(walk.resources.dump(2) + '\n');
}

}  // namespace weft::cli
