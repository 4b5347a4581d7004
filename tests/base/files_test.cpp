#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/cache.hpp"
#include "base/library.hpp"
#include "base/scratch_folder.hpp"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// While it lasts, writes fail past a file's first 1,000 bytes, as they do on a disk that fills up.
class FullDisk {
 public:
  FullDisk() : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{1000, old_limit_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;

 private:
  void (*old_handler_)(int);
  rlimit old_limit_{};
};

/// Sets an environment variable while it lasts.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name), old_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { setenv(name_, old_.value_or("").c_str(), 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

TEST(File, ReadsBackWhatWasWritten) {
  const ScratchFolder folder;
  write_text(folder / "a b é", "contents");
  write_text(folder / "empty", "");
  EXPECT_EQ(read_text(folder / "a b é"), "contents");
  EXPECT_EQ(read_text(folder / "empty"), "");
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("a b é", "empty"));
}

TEST(File, EvictingPagesLosesNothing) {
  const ScratchFolder folder;
  const std::string contents(size_t{1} << 23, 'x');
  write_text(folder / "file", contents);
  const SharedBytes mapped = read_file(folder / "file");
  for (const std::span<const std::byte> bytes : {mapped.bytes, std::as_bytes(std::span(contents))}) {
    evict_pages(bytes.subspan(5));
    EXPECT_EQ(std::count(bytes.begin(), bytes.end(), std::byte{'x'}), 1 << 23);
  }
}

void expect_copy_outlives_rewriting(const std::string& path, size_t size) {
  write_text(path, std::string(size, 'x'));
  const SharedBytes copy = read_file(path);
  std::ofstream(path) << "shorter";
  evict_pages(copy.bytes);
  EXPECT_EQ(std::count(copy.bytes.begin(), copy.bytes.end(), std::byte{'x'}), size);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.bytes.data()) % 64, 0);
}

TEST(File, WhatWasReadOutlivesRewriting) {
  const ScratchFolder folder;
  for (const std::string& temporary : {folder / "absent", folder.path()}) {
    const Variable variable("TMPDIR", temporary);
    for (const size_t size : {100, 5 << 20}) expect_copy_outlives_rewriting(folder / "file", size);
  }
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("file"));
}

TEST(File, IsReadWithNoRoomOnTheDisk) {
  const ScratchFolder folder;
  write_text(folder / "file", std::string(5 << 20, 'x'));
  const FullDisk full;
  EXPECT_EQ(read_file(folder / "file").bytes.size(), 5 << 20);
  EXPECT_EQ(read_file_start(folder / "file", 7).size(), 7);
}

TEST(File, ErrorsNameThePathAndTheReason) {
  const ScratchFolder folder;
  EXPECT_THAT(error_of([&] { read_file(folder / "absent"); }), AllOf(HasSubstr("absent"), HasSubstr("No such file")));
  EXPECT_THAT(error_of([&] { read_file(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of([&] { write_text(folder / "absent/file", ""); }), HasSubstr("absent/file\": No such file"));
  EXPECT_THAT(error_of([&] { write_text(folder.path(), ""); }), HasSubstr("Is a directory"));
}

TEST(File, AFullDiskLeavesTheOldFileAndNoOther) {
  const ScratchFolder folder;
  write_text(folder / "file", "old");
  std::string message;
  {
    const FullDisk full;
    message = error_of([&] { write_text(folder / "file", std::string(5000, 'x')); });
  }
  EXPECT_THAT(message, HasSubstr("cannot write"));
  EXPECT_EQ(read_text(folder / "file"), "old");
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("file"));
}

TEST(FileDeathTest, AKillWhileWritingLeavesTheOldFile) {
  const ScratchFolder folder;
  write_text(folder / "file", "old");
  const auto die_half_way = [](const WriteBytes& write) {
    write(std::as_bytes(std::span("new")));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_file(folder / "file", die_half_way), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_text(folder / "file"), "old");
}

TEST(File, ReplacingKeepsLinksAndPermissions) {
  const ScratchFolder folder;
  write_text(folder / "file", "old");
  std::filesystem::permissions(folder / "file", std::filesystem::perms::owner_all);
  std::filesystem::create_symlink("file", folder / "link");
  write_text(folder / "link", "new");
  EXPECT_EQ(read_text(folder / "file"), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_EQ(std::filesystem::status(folder / "file").permissions(), std::filesystem::perms::owner_all);
}

TEST(File, PipesAreReadAndWrittenInPlace) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::string contents(200000, 'x');
  const std::jthread writer([&] { write_text(folder / "pipe", contents); });
  EXPECT_EQ(read_text(folder / "pipe"), contents);
  EXPECT_TRUE(std::filesystem::is_fifo(folder / "pipe"));
}

TEST(File, MakesNestedFolders) {
  const ScratchFolder folder;
  make_folder(folder / "a/b/c/");
  make_folder(folder / "a/b");
  write_text(folder / "a/b/c/file", "");
  EXPECT_TRUE(is_file(folder / "a/b/c/file"));
  EXPECT_FALSE(is_file(folder / "a/b"));
  EXPECT_THAT(error_of([&] { make_folder(folder / "a/b/c/file/d"); }), HasSubstr("Not a directory"));
}

TEST(Cache, FindsWhatWasStoredUnderTheSameKeyAndSection) {
  const ScratchFolder folder;
  Cache("one").store("../key", "value");
  EXPECT_EQ(Cache("one").find("../key"), "value");
  EXPECT_EQ(Cache("one").find("key"), std::nullopt);
  EXPECT_EQ(Cache("two").find("../key"), std::nullopt);
}

TEST(Cache, AnyDamageIsAMiss) {
  const ScratchFolder folder;
  const Cache cache("one");
  cache.store("key", "value");
  const std::string path = folder / ("cache/one/" + list_folder(folder / "cache/one").at(0));
  const std::string entry = read_text(path);
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string flipped = entry;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, entry.substr(0, i)}) {
      write_text(path, damaged);
      EXPECT_EQ(cache.find("key"), std::nullopt) << i;
    }
  }
  cache.store("key", "again");
  EXPECT_EQ(cache.find("key"), "again");
}

TEST(Cache, KeepsNothingWhereItCannotWrite) {
  const ScratchFolder folder;
  {
    const FullDisk full;
    Cache("one").store("key", std::string(5000, 'x'));
  }
  EXPECT_THAT(list_folder(folder / "cache/one"), ElementsAre());
  write_text(folder / "cache/two", "a file in the folder's place");
  Cache("two").store("key", "value");
  EXPECT_EQ(Cache("two").find("key"), std::nullopt);
}

TEST(Cache, EvictsWhatWasUsedLongestAgoFromEverySection) {
  const ScratchFolder folder;
  const Variable limit("INGOT_CACHE_LIMIT", "100K");
  const std::string value(5000, 'x');
  const Cache plans("plans");
  const Cache kernels("kernels");
  plans.store("used", value);
  plans.store("unused", value);
  write_text(folder / "cache/plans/notes.txt", "not an entry");
  for (int key = 0; key < 60; ++key) {
    // A file's time is no finer than the system's tick.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    kernels.store(std::to_string(key), value);
    EXPECT_EQ(plans.find("used"), value);
    uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "cache")) {
      if (entry.is_regular_file()) bytes += entry.file_size();
    }
    EXPECT_LE(bytes, 100 << 10);
  }
  EXPECT_EQ(plans.find("unused"), std::nullopt);
  EXPECT_EQ(kernels.find("0"), std::nullopt);
  EXPECT_EQ(kernels.find("50"), value);
  EXPECT_TRUE(is_file(folder / "cache/plans/notes.txt"));
}

TEST(Cache, TakesItsLimitAsPeopleWriteSizes) {
  const ScratchFolder folder;
  for (const auto& [size, keeps] : {std::pair("0", false), {"1k", false}, {"0.5 GB", true}, {"2MiB", true}}) {
    const Variable limit("INGOT_CACHE_LIMIT", size);
    Cache("one").store(size, std::string(5000, 'x'));
    EXPECT_EQ(Cache("one").find(size).has_value(), keeps) << size;
  }
  for (const char* size : {"lots", "-1", "5 apples"}) {
    const Variable limit("INGOT_CACHE_LIMIT", size);
    EXPECT_THAT(error_of([] { const Cache cache("one"); }), HasSubstr("INGOT_CACHE_LIMIT must be a size"));
  }
}

TEST(Cache, ReadersSeeOneWholeValueWhileWritersRace) {
  const ScratchFolder folder;
  const Cache cache("one");
  cache.store("key", std::string(20000, 'a'));
  std::vector<std::jthread> threads;
  for (const char letter : {'b', 'c', 'd'}) {
    threads.emplace_back([&cache, letter] {
      for (int round = 0; round < 10; ++round) {
        cache.store("key", std::string(20000, letter));
        const std::string found = cache.find("key").value_or("miss");
        EXPECT_EQ(found, std::string(20000, found[0]));
      }
    });
  }
}

TEST(Library, FindsEntryPointsAndNamesItsFile) {
  const Library maths("libm.so.6");
  EXPECT_TRUE(is_file(maths.path()));
  EXPECT_NE(maths.find("cos"), nullptr);
  EXPECT_EQ(maths.find("no_such_function"), nullptr);
  EXPECT_THAT(error_of([] { const Library absent("libingot-absent.so"); }), HasSubstr("libingot-absent.so"));
}

TEST(Library, OwnFolderHoldsThisProgram) { EXPECT_TRUE(is_file(own_folder() + "/base_tests")); }

}  // namespace
}  // namespace ingot
