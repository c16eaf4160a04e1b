// The service's schemas, in OData's CSDL.
#pragma once

#include <set>
#include <string>

namespace weft::control {

/// $metadata, which refers to every namespace that is served: the usual ones, and these.
std::string metadata_document(const std::set<std::string>& further_namespaces);

/// The types and the actions under Oem.Weft.
std::string weft_schema();

}  // namespace weft::control
