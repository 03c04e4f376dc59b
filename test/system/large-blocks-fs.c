// An empty file system of 1,000 blocks of 4 KiB, which prefers transfers of 1 MiB, as virtiofs does.
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse.h>
#include <string.h>

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file) {
  (void)file;
  *status = (struct stat){.st_mode = S_IFDIR | 0755, .st_nlink = 2};
  return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

static int get_space(const char *path, struct statvfs *space) {
  (void)path;
  *space = (struct statvfs){.f_bsize = 1 << 20, .f_frsize = 4096, .f_blocks = 1000, .f_bfree = 600, .f_bavail = 500};
  return 0;
}

int main(int count, char **arguments) {
  const struct fuse_operations operations = {.getattr = get_attributes, .statfs = get_space};
  return fuse_main(count, arguments, &operations, NULL);
}
