//===- OutputFiles.cpp - Files that appear together or not at all ---------===//

#include "OutputFiles.h"

#include "Interrupts.h"
#include "Messages.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

using namespace llvm;
using namespace tilefuse::tool;
namespace fs = llvm::sys::fs;

static Error checkWritten(StringRef path, std::error_code code) {
  if (code)
    return makeError("cannot write {0}: {1}", path, code.message());
  return Error::success();
}

static Error finish(raw_fd_ostream &stream, StringRef path) {
  if (path == "-")
    stream.flush();
  else
    stream.close();
  std::error_code code = stream.error();
  stream.clear_error();
  return checkWritten(path == "-" ? "standard output" : path, code);
}

static void removeIfPossible(StringRef path) { std::ignore = fs::remove(path); }

OutputFiles::~OutputFiles() {
  for (const File &file : files)
    removeIfPossible(file.temporaryPath);
  for (const std::string &folder : reverse(newFolders))
    removeIfPossible(folder);
}

Error OutputFiles::addFolder(StringRef path) {
  if (path.empty() || fs::is_directory(path))
    return Error::success();
  if (Error error = addFolder(sys::path::parent_path(path)))
    return error;
  // With a trailing slash, the parent was this same folder.
  if (fs::is_directory(path))
    return Error::success();
  if (auto code = fs::create_directory(path, /*IgnoreExisting=*/false))
    return makeError("cannot make the folder {0}: {1}", path, code.message());
  newFolders.push_back(path.str());
  return Error::success();
}

Error OutputFiles::addFile(StringRef path,
                           function_ref<void(raw_ostream &)> write) {
  fs::file_status status;
  std::error_code code =
      path == "-" ? std::error_code() : fs::status(path, status);
  // Find now what would make the rename fail, such as too long a name.
  if (code && code != std::errc::no_such_file_or_directory)
    return checkWritten(path, code);
  if (fs::is_directory(status))
    return checkWritten(path, std::make_error_code(std::errc::is_a_directory));
  if (path == "-" || fs::is_other(status)) {
    streams.push_back({path.str(), ""});
    raw_string_ostream stream(streams.back().contents);
    write(stream);
    return Error::success();
  }

  // Write through a symbolic link, as opening the path would.
  SmallString<128> finalPath;
  if (fs::real_path(path, finalPath))
    finalPath = path;
  // createUniqueFile would also replace each % in the folder's name.
  SmallString<128> name, temporaryPath = sys::path::parent_path(finalPath);
  fs::createUniquePath(".tilefuse-%%%%%%%%%%%%%%%%", name,
                       /*MakeAbsolute=*/false);
  sys::path::append(temporaryPath, name);

  sys::RemoveFileOnSignal(temporaryPath);
  raw_fd_ostream stream(temporaryPath, code, fs::CD_CreateNew);
  if (code)
    return checkWritten(path, code);
  files.push_back({finalPath.str().str(), temporaryPath.str().str()});
  // A private file stays private. Some file systems have no permissions.
  if (fs::exists(status))
    std::ignore = fs::setPermissions(temporaryPath, status.permissions());
  write(stream);
  return finish(stream, path);
}

Error OutputFiles::commit() {
  // What goes to a stream cannot be taken back, but it is the likelier to fail.
  for (const Stream &pending : streams) {
    std::error_code code;
    raw_fd_ostream stream(pending.path, code);
    if (code)
      return checkWritten(pending.path, code);
    stream << pending.contents;
    if (Error error = finish(stream, pending.path))
      return error;
  }
  DeferredInterrupts deferred;
  for (const File &file : files) {
    if (auto code = fs::rename(file.temporaryPath, file.path))
      return checkWritten(file.path, code);
    sys::DontRemoveFileOnSignal(file.temporaryPath);
  }
  files.clear();
  streams.clear();
  newFolders.clear();
  return Error::success();
}
