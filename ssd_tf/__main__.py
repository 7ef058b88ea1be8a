from ssd_tf.cli import main

raise SystemExit(main())
