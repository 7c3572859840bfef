"""The usual sets of Atari games, which `--vary game=` takes by name."""

_ALL = """
    Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider Berzerk
    Bowling Boxing Breakout Centipede ChopperCommand CrazyClimber Defender DemonAttack
    DoubleDunk Enduro FishingDerby Freeway Frostbite Gopher Gravitar Hero IceHockey Jamesbond
    Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman NameThisGame Phoenix Pitfall Pong
    PrivateEye Qbert Riverraid RoadRunner Robotank Seaquest Skiing Solaris SpaceInvaders
    StarGunner Surround Tennis TimePilot Tutankham UpNDown Venture VideoPinball WizardOfWor
    YarsRevenge Zaxxon
"""
# Aitchison, Sweetser and Hutter (2023) chose these to predict the median over all 57.
_FIVE = "BattleZone DoubleDunk NameThisGame Phoenix Qbert"
_FIVE_MORE = "Amidar Bowling Frostbite KungFuMaster Riverraid"
GAME_SETS = {
    "atari57": _ALL.split(),
    "atari10": sorted(_FIVE.split() + _FIVE_MORE.split()),
    "atari5": _FIVE.split(),
}
