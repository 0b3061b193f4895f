"""The worker for Python problems and candidates. It takes the same arguments as the C++ one."""

import sys

from fusebench_host.host import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
