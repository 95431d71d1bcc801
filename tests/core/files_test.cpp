#include "core/files.h"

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

TEST(Files, ErrorsNameThePathAndTheCause) {
  const test::ScratchFolder folder;
  EXPECT_ERROR(read_file(folder / "absent"), "absent': No such file");
  EXPECT_ERROR(read_file(folder.path()), "it is a folder");
  EXPECT_ERROR(write_file(folder / "absent/a", "x"), "absent/a': No such file");
}

}  // namespace
}  // namespace ingot
