#include "core/files.h"

#include "ingot/file_draft.h"
#include "ingot/int8.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

TEST(Files, ReplaceAFileAndLeaveNothingElse) {
  const test::ScratchFolder folder;
  write_file(folder / "a", "first");
  write_file(folder / "a", "second");
  EXPECT_EQ(read_file(folder / "a").view, "second");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, ADraftChangesNothingUntilItIsCommitted) {
  const test::ScratchFolder folder;
  write_file(folder / "a", "first");
  {
    const FileDraft draft(folder / "a", {"sec", "ond"});
    EXPECT_EQ(read_file(draft.location()).view, "second");
  }
  EXPECT_EQ(read_file(folder / "a").view, "first");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, LinksAndPermissionsAreKept) {
  namespace fs = std::filesystem;
  const test::ScratchFolder folder;
  fs::create_symlink("real", folder / "link");
  write_file(folder / "link", "first");
  fs::permissions(folder / "real", fs::perms{0640});
  write_file(folder / "link", "second");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real").view, "second");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms{0640});

  fs::create_symlink("loop", folder / "loop");
  EXPECT_ERROR(write_file(folder / "loop", "x"), "symbolic links");
}

TEST(Files, ATableReplacesOnlyATable) {
  const test::ScratchFolder folder;
  const CalibrationTable table{.ranges = {{"x", 1}}};
  table.save(folder / "table", CalibrationTable::Format::tensorrt);
  table.save(folder / "table");
  write_file(folder / "labels", "1\n2\n3\n");
  EXPECT_ERROR(table.save(folder / "labels"), "is not a calibration table");
  EXPECT_EQ(read_file(folder / "labels").view, "1\n2\n3\n");
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const test::ScratchFolder folder;
  EXPECT_ERROR(read_file(folder / "absent"), "absent': No such file");
  EXPECT_ERROR(read_file(folder.path()), "it is a folder");
  EXPECT_ERROR(write_file(folder / "absent/a", "x"), "absent/a': No such file");
}

}  // namespace
}  // namespace ingot
