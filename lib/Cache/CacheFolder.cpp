//===- CacheFolder.cpp - The files of the cache ---------------------------===//

#include "CacheFolder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::cache;
namespace fs = llvm::sys::fs;

/// A file is named KEY.entry, or KEY.partial-RANDOM while it is written.
static constexpr StringLiteral entrySuffix = ".entry";
static constexpr StringLiteral partialSuffix = ".partial-";
/// Each write lists the folder, which this keeps quick.
static constexpr size_t mostEntries = 10000;

namespace {
/// The summary and the artifact follow. Keys differ between builds, so no build
/// reads another's files and the layout needs no version.
struct Header {
  Header() = default;
  Header(StringRef key, StringRef summary, StringRef artifact)
      : keyChecksum(xxh3_64bits(key)), summarySize(summary.size()),
        summaryChecksum(xxh3_64bits(summary)), artifactSize(artifact.size()),
        artifactChecksum(xxh3_64bits(artifact)) {}
  bool operator==(const Header &) const = default;

  uint64_t getFileSize() const {
    return SaturatingAdd<uint64_t>(sizeof(Header), summarySize, artifactSize);
  }

  uint64_t keyChecksum = 0;
  uint64_t summarySize = 0;
  uint64_t summaryChecksum = 0;
  uint64_t artifactSize = 0;
  uint64_t artifactChecksum = 0;
};

/// LLVM's streams end the process on an error that nobody looked at, and a
/// mapped file does so if it is cut short. This does neither.
class File {
public:
  /// Without O_NONBLOCK, opening a named pipe would wait for a writer.
  File(const std::string &path, int flags)
      : descriptor(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {}
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File() {
    if (isOpen())
      close(descriptor);
  }

  bool isOpen() const { return descriptor >= 0; }
  /// The lock ends with the process, however that ends.
  bool tryLock() const { return flock(descriptor, LOCK_EX | LOCK_NB) == 0; }

  /// Names a file that was opened with O_TMPFILE.
  bool linkAs(const std::string &path) const {
    std::string own = "/proc/self/fd/" + std::to_string(descriptor);
    return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, path.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
  }

  /// The kernel's own timestamps are too coarse to order quick uses.
  void markUsed() const {
    if (fs::setLastAccessAndModificationTime(descriptor,
                                             std::chrono::system_clock::now()))
      futimens(descriptor, nullptr);
  }

  /// Zero for anything but a regular file.
  uint64_t getSize() const {
    struct stat status{};
    bool isRegular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    return isRegular ? status.st_size : 0;
  }

  bool read(void *bytes, size_t size) const {
    return transfer(::read, static_cast<char *>(bytes), size);
  }
  bool write(const void *bytes, size_t size) const {
    return transfer(::write, static_cast<const char *>(bytes), size);
  }

private:
  template <typename Call, typename Byte>
  bool transfer(Call *call, Byte *bytes, size_t size) const {
    for (size_t done = 0; done < size;) {
      ssize_t count = sys::RetryAfterSignal(-1, call, descriptor, bytes + done,
                                            size - done);
      if (count <= 0)
        return false;
      done += count;
    }
    return true;
  }

  int descriptor;
};

struct Listed {
  sys::TimePoint<> lastUse;
  std::string path;
  uint64_t size;
};
} // namespace

static std::string getFolder(const CacheSettings &settings) {
  return settings.folder + "/compiled";
}

static std::string getPath(const CacheSettings &settings, StringRef key,
                           StringRef suffix) {
  return (getFolder(settings) + "/" + key + suffix).str();
}

std::optional<Entry> cache::readEntry(const CacheSettings &settings,
                                      StringRef key) {
  File file(getPath(settings, key, entrySuffix), O_RDONLY);
  Header header;
  if (file.getSize() < sizeof(header) || !file.read(&header, sizeof(header)) ||
      header.getFileSize() != file.getSize())
    return std::nullopt;
  Entry entry{std::string(header.summarySize, '\0'),
              std::string(header.artifactSize, '\0')};
  if (!file.read(entry.summary.data(), entry.summary.size()) ||
      !file.read(entry.artifact.data(), entry.artifact.size()) ||
      header != Header(key, entry.summary, entry.artifact))
    return std::nullopt;
  file.markUsed();
  return entry;
}

/// Removes what killed writers left, and then entries until `room` more bytes
/// fit. Files of other names are not ours, and stay.
static void trim(const CacheSettings &settings, uint64_t room) {
  std::vector<Listed> entries;
  uint64_t total = room;
  std::error_code error;
  for (fs::directory_iterator item(getFolder(settings), error), end;
       item != end && !error; item.increment(error)) {
    StringRef name = sys::path::filename(item->path());
    if (!all_of(name.take_front(keyLength), isHexDigit))
      continue;
    if (name.substr(keyLength).starts_with(partialSuffix)) {
      if (File(item->path(), O_RDWR).tryLock())
        unlink(item->path().c_str());
    } else if (name.substr(keyLength) == entrySuffix) {
      if (ErrorOr<fs::basic_file_status> status = item->status()) {
        entries.push_back({status->getLastModificationTime(), item->path(),
                           status->getSize()});
        total += status->getSize();
      }
    }
  }
  sort(entries, [](const Listed &lhs, const Listed &rhs) {
    return std::tie(lhs.lastUse, lhs.path) > std::tie(rhs.lastUse, rhs.path);
  });
  while (!entries.empty() &&
         (total > settings.maxBytes || entries.size() > mostEntries)) {
    unlink(entries.back().path.c_str());
    total -= entries.back().size;
    entries.pop_back();
  }
}

/// A write past this limit would raise a signal.
static uint64_t getFileSizeLimit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

void cache::writeEntry(const CacheSettings &settings, StringRef key,
                       StringRef summary, StringRef artifact) {
  Header header(key, summary, artifact);
  if (header.getFileSize() > std::min(settings.maxBytes, getFileSizeLimit()) ||
      fs::create_directories(getFolder(settings), /*IgnoreExisting=*/true,
                             fs::owner_all))
    return;
  trim(settings, header.getFileSize());

  auto fill = [&](const File &file) {
    bool isWhole = file.isOpen() && file.write(&header, sizeof(header)) &&
                   file.write(summary.data(), summary.size()) &&
                   file.write(artifact.data(), artifact.size());
    if (isWhole)
      file.markUsed();
    return isWhole;
  };
  // A file with no name leaves nothing behind, however the process ends. Not
  // every file system has those, and a link replaces no damaged entry.
  std::string path = getPath(settings, key, entrySuffix);
  if (File unnamed(getFolder(settings), O_WRONLY | O_TMPFILE);
      !fill(unnamed) || !unnamed.linkAs(path)) {
    SmallString<32> suffix;
    fs::createUniquePath(partialSuffix + "%%%%%%%%%%%%%%%%", suffix,
                         /*MakeAbsolute=*/false);
    std::string partial = getPath(settings, key, suffix);
    File file(partial, O_WRONLY | O_CREAT | O_EXCL);
    // If another's trim wins the race for the lock, the rename below fails.
    file.tryLock();
    if (!fill(file) || fs::rename(partial, path))
      unlink(partial.c_str());
  }
  // Others may have taken the same room.
  trim(settings, 0);
}
