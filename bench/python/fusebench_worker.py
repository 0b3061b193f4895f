"""The worker for Python problems and candidates. It takes the same arguments as the C++ one."""

import sys

try:
    from fusebench_host.host import main
except ImportError as error:
    sys.exit(f"{sys.executable} lacks the Python version or the torch that fusebench was built with: {error}")

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
