# A standing coordinator and three sites. WORK is a folder with experiment.yaml, north.csv, east.csv and south.csv. In it:
#   s2cfcm provision experiment.yaml --address coordinator:8470 --out kits
#   sed -i s/coordinator:8470/localhost:8470/ kits/analyst/analyst.yaml
#   mkdir -p results/coordinator results/north results/east results/south
#   WORK=$PWD OWNER=$(id -u):$(id -g) docker compose --file PATH/TO/deploy/compose.yaml up
#   s2cfcm submit kits/analyst experiment.yaml --out first
name: s2cfcm

x-party: &party
  image: s2cfcm:0.1.0
  user: ${OWNER:?set OWNER to the uid and gid that own the kits}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  init: true

x-site: &site
  <<: *party
  pull_policy: never
  command: [site, /kit/site.yaml, --out, /results, --set, data=/data/table.csv, --supervised]
  restart: unless-stopped

services:
  coordinator:
    <<: *party
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [coordinator, /kit/coordinator.yaml, --out, /results/standing, --serve]
    restart: unless-stopped
    ports: ["127.0.0.1:8470:8470"] # for analysts; drop the first part to admit other machines
    volumes:
      - ${WORK:?set WORK to the folder with the kits and tables}/kits/coordinator:/kit:ro
      - ${WORK}/results/coordinator:/results
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8470), 3)"]
  north:
    <<: *site
    volumes:
      - ${WORK}/kits/sites/north:/kit:ro
      - ${WORK}/north.csv:/data/table.csv:ro
      - ${WORK}/results/north:/results
  east:
    <<: *site
    volumes:
      - ${WORK}/kits/sites/east:/kit:ro
      - ${WORK}/east.csv:/data/table.csv:ro
      - ${WORK}/results/east:/results
  south:
    <<: *site
    volumes:
      - ${WORK}/kits/sites/south:/kit:ro
      - ${WORK}/south.csv:/data/table.csv:ro
      - ${WORK}/results/south:/results
