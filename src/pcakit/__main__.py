from pcakit.cli import main

raise SystemExit(main())
