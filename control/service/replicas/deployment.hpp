// Joining a directory to a database, moving a service into one, and backing up either kind.
#pragma once

#include "base/config.hpp"
#include "control/service/state_directory.hpp"

namespace weft::control {

// Each uses `config.daemon.database`, and throws weft::Error.

/// Gives the directory the database's secrets, or a new database the directory's.
void join_database(const StateDirectory& directory, const base::Config& config);

/// Makes the directory's secrets those of the database, and first makes anew any that it lacks.
void share_secrets(const StateDirectory& directory, const base::Config& config);

/// Moves the directory's SQLite store into a database that has no service yet. Returns the number of records.
std::size_t migrate(const StateDirectory& directory, const base::Config& config);

/// Makes `destination` a directory that a service can start from, or `migrate` restore. The source is the
/// database if there is one, and else `directory`. Its service may be running. Returns the number of records.
std::size_t back_up(const std::string& directory, const base::Config& config, const std::string& destination);

}  // namespace weft::control
