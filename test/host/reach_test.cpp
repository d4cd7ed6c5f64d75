#include "host/reach.h"

#include "support/catch.h"

using isomem::host::form_islands;
using Firsts = std::vector<size_t>;

TEST_CASE("an island holds only PEs that all map each other, both ways") {
  CHECK(form_islands({"fwf", "wff", "fff"}) == Firsts{0, 0, 0});
  CHECK(form_islands({"fnfn", "nfnf", "fnfn", "nfnf"}) == Firsts{0, 1, 0, 1});
  CHECK(form_islands({"ffn", "fff", "nff"}) == Firsts{0, 0, 2});
  CHECK(form_islands({"ff", "nf"}) == Firsts{0, 1});
}

TEST_CASE("a GPU's UUID is written as the driver's tools write it") {
  CHECK(isomem::host::uuid_of({0x0706050403020100, 0xff0e0d0c0b0a0908}) ==
        "GPU-00010203-0405-0607-0809-0a0b0c0d0eff");
}
