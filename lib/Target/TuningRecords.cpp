//===- TuningRecords.cpp - The schedules that tuning found ----------------===//

#include "tilefuse/Target/TuningRecords.h"

#include "tilefuse/Support/ShallowJson.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

using namespace llvm;
using namespace tilefuse;

static constexpr StringLiteral versionLine = R"({"tilefuse_tuning":1})";

std::string tilefuse::getDefaultTuningPath() {
  std::string named = sys::Process::GetEnv("TILEFUSE_TUNING").value_or("");
  if (!named.empty())
    return named == "off" ? "" : named;
  SmallString<128> path(sys::Process::GetEnv("XDG_DATA_HOME").value_or(""));
  if (!sys::path::is_absolute(path)) {
    if (!sys::path::home_directory(path))
      return "";
    sys::path::append(path, ".local", "share");
  }
  sys::path::append(path, "tilefuse", "tuning.jsonl");
  return path.str().str();
}

static bool isVersionLine(StringRef line) {
  // Some editors start with a byte-order mark.
  line.consume_front("\xEF\xBB\xBF");
  std::string text = line.str();
  erase_if(text, isSpace);
  return text == versionLine;
}

static std::optional<TuningRecord> parseRecord(StringRef line) {
  constexpr int64_t mostDepth = 64;
  std::optional<json::Value> value =
      expectedToOptional(parseShallowJson(line, mostDepth));
  if (!value)
    return std::nullopt;
  TuningRecord record;
  std::map<std::string, int64_t> sizes;
  json::Path::Root root;
  json::ObjectMapper fields(*value, root);
  if (!fields || !fields.map("device", record.device) ||
      !fields.map("target", record.target) ||
      !fields.map("kernel", record.kernel) || !fields.map("sizes", sizes) ||
      !fields.map("schedule", record.schedule) ||
      !fields.map("measured", record.isMeasured) ||
      !fields.map("microseconds", record.microseconds))
    return std::nullopt;
  for (const auto &[name, size] : sizes) {
    if (size < 0 || size > INT32_MAX)
      return std::nullopt;
    record.sizes.emplace(name, size);
  }
  return record;
}

std::vector<TuningRecord> tilefuse::parseTuningRecords(StringRef text) {
  std::vector<TuningRecord> records;
  auto [first, rest] = text.split('\n');
  if (isVersionLine(first))
    for (StringRef line : split(rest, '\n'))
      if (std::optional<TuningRecord> record = parseRecord(line))
        records.push_back(std::move(*record));
  return records;
}

static std::string toUTF8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

static std::string formatRecords(ArrayRef<TuningRecord> records) {
  std::string text;
  raw_string_ostream os(text);
  os << versionLine << "\n";
  for (const TuningRecord &record : records) {
    json::OStream json(os);
    json.object([&] {
      json.attribute("device", toUTF8(record.device));
      json.attribute("target", record.target);
      json.attribute("kernel", record.kernel);
      json.attributeObject("sizes", [&] {
        for (const auto &[name, size] : record.sizes)
          json.attribute(toUTF8(name), size);
      });
      json.attribute("schedule", record.schedule);
      json.attribute("measured", record.isMeasured);
      json.attribute("microseconds", record.microseconds);
    });
    os << "\n";
  }
  return text;
}

/// A missing file is an empty one.
static Expected<std::string> readRecordFile(StringRef path) {
  sys::fs::file_status status;
  if (sys::fs::status(path, status) == std::errc::no_such_file_or_directory)
    return "";
  if (sys::fs::exists(status) && !sys::fs::is_regular_file(status))
    return createStringError(path + " is not a plain file");
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createStringError("cannot read " + path + ": " +
                             file.getError().message());
  StringRef text = (*file)->getBuffer();
  if (!text.empty() && !isVersionLine(text.split('\n').first))
    return createStringError(path +
                             " holds no tuning records of this version: its "
                             "first line is not " +
                             versionLine);
  return text.str();
}

Error tilefuse::checkTuningFile(StringRef path) {
  return readRecordFile(path).takeError();
}

/// Whether `word` stands whole in `name`, as "A100" does in "NVIDIA A100-SXM4".
static bool hasWord(StringRef name, StringRef word) {
  for (size_t at = name.find(word); at != StringRef::npos;
       at = name.find(word, at + 1)) {
    size_t end = at + word.size();
    if ((at == 0 || !isAlnum(name[at - 1])) &&
        (end == name.size() || !isAlnum(name[end])))
      return true;
  }
  return false;
}

std::string tilefuse::loadTuningRecords(StringRef device, StringRef path) {
  if (path.empty())
    return "";
  std::vector<TuningRecord> records =
      parseTuningRecords(expectedToOptional(readRecordFile(path)).value_or(""));
  erase_if(records, [&](const TuningRecord &record) {
    return !device.empty() && !hasWord(device, record.device) &&
           !hasWord(record.device, device);
  });
  return records.empty() ? "" : formatRecords(records);
}

/// Readers see the old text or the new, even after a crash.
static std::error_code replaceFile(const Twine &path, StringRef text) {
  // The caller holds the lock, so one name serves, and a kill leaves no litter.
  std::string temporary = (path + ".new").str();
  int descriptor = -1;
  if (std::error_code code = sys::fs::openFileForWrite(temporary, descriptor))
    return code;
  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << text;
  os.flush();
  std::error_code code =
      fsync(descriptor) == 0 ? std::error_code() : errnoAsErrorCode();
  os.close();
  code = code ? code : os.error();
  os.clear_error();
  code = code ? code : sys::fs::rename(temporary, path);
  if (code)
    unlink(temporary.c_str());
  return code;
}

Expected<bool> tilefuse::storeTuningRecord(StringRef path,
                                           const TuningRecord &record) {
  auto fail = [&](std::error_code code) {
    return createStringError("cannot write " + path + ": " + code.message());
  };
  SmallString<128> place;
  if (sys::fs::real_path(path, place))
    place = path;
  if (StringRef folder = sys::path::parent_path(place); !folder.empty())
    if (std::error_code code = sys::fs::create_directories(folder))
      return fail(code);

  // The records' own file is replaced, so it cannot carry the lock.
  int lock = -1;
  if (std::error_code code = sys::fs::openFileForWrite(place + ".lock", lock,
                                                       sys::fs::CD_OpenAlways))
    return fail(code);
  scope_exit unlock([&] { close(lock); });
  if (std::error_code code = sys::fs::lockFile(lock))
    return fail(code);

  Expected<std::string> text = readRecordFile(place);
  if (!text)
    return text.takeError();
  std::vector<TuningRecord> records = parseTuningRecords(*text);
  auto isRival = [&](const TuningRecord &other) {
    return other.device == record.device && other.target == record.target &&
           other.kernel == record.kernel && other.sizes == record.sizes;
  };
  for (const TuningRecord &other : records)
    if (isRival(other) && other.isMeasured && !record.isMeasured)
      return false;
  erase_if(records, isRival);
  records.push_back(record);
  if (std::error_code code = replaceFile(place, formatRecords(records)))
    return fail(code);
  return true;
}
